// clap_daw STEP...: a host with a thread pool. A path adds a track with that plugin, and a number
// makes that so many tracks. The other steps apply to all tracks.
#include "clap_extensions.h"
#include "fixture.h"
#include <atomic>
#include <clap/entry.h>
#include <clap/ext/params.h>
#include <clap/plugin-factory.h>
#include <jack/jack.h>
#include <list>
#include <thread>

namespace {

struct Track {
  clap_host_t host;
  void *library;
  const clap_plugin_t *plugin;
  const clap_plugin_thread_pool_t *tasks;

  template <class T> const T *extension(const char *id) {
    return static_cast<const T *>(plugin->get_extension(plugin, id));
  }
};

std::list<Track> tracks;

// The caller does the first task itself, and waits for a worker to do the rest.
constexpr clap_host_thread_pool_t pool = {[](const clap_host_t *host, uint32_t count) {
  Track &track = *static_cast<Track *>(host->host_data);
  std::thread worker([&] {
    for (uint32_t task = 1; task < count; task++) track.tasks->exec(track.plugin, task);
  });
  track.tasks->exec(track.plugin, 0);
  worker.join();
  return true;
}};

void add_track(const char *path) {
  Track &track = tracks.emplace_back();
  track.host.clap_version = CLAP_VERSION;
  track.host.host_data = &track;
  track.host.get_extension = [](const clap_host_t *, const char *id) -> const void * {
    return IS(id, CLAP_EXT_THREAD_POOL) ? &pool : nullptr;
  };
  track.library = load(path, RTLD_NOW);
  auto *entry = static_cast<const clap_plugin_entry_t *>(dlsym(track.library, "clap_entry"));
  CHECK(entry->init(path));
  auto *factory =
      static_cast<const clap_plugin_factory_t *>(entry->get_factory(CLAP_PLUGIN_FACTORY_ID));
  track.plugin = factory->create_plugin(factory, &track.host, "synth");
  CHECK(track.plugin->init(track.plugin));
  track.tasks = track.extension<clap_plugin_thread_pool_t>(CLAP_EXT_THREAD_POOL);
}

void apply(const char *step, Track &track) {
  const clap_plugin_t *plugin = track.plugin;
  clap_process_t block = {};
  block.frames_count = 256;
  if (IS(step, "activate")) {
    CHECK(plugin->activate(plugin, 48000, 1, 256) && plugin->start_processing(plugin));
  } else if (IS(step, "play")) {
    CHECK(plugin->process(plugin, &block) == CLAP_PROCESS_CONTINUE);
  } else if (IS(step, "sleep")) {
    plugin->stop_processing(plugin);
  } else if (IS(step, "wake")) {
    CHECK(plugin->start_processing(plugin));
  } else if (IS(step, "reset")) {
    plugin->reset(plugin);
  } else if (IS(step, "flush")) {
    track.extension<clap_plugin_params_t>(CLAP_EXT_PARAMS)->flush(plugin, nullptr, nullptr);
  } else if (IS(step, "offline")) {
    CHECK(track.extension<clap_plugin_render_t>(CLAP_EXT_RENDER)->set(plugin, CLAP_RENDER_OFFLINE));
  } else {
    plugin->stop_processing(plugin);
    plugin->deactivate(plugin);
    if (IS(step, "unload")) plugin->destroy(plugin), dlclose(track.library);
    else CHECK(IS(step, "deactivate"));
  }
}

// Plays one block while JACK freewheels, of which the plugins are not told.
void freewheel() {
  static int cycles, played;
  static std::atomic<bool> wanted;
  auto process = [](jack_nframes_t, void *) {
    if (wanted.exchange(false)) {
      for (Track &track : tracks) apply("play", track);
      COUNT(played);
    }
    return COUNT(cycles), 0;
  };
  jack_client_t *client = jack_client_open("daw", JackNoStartServer, nullptr);
  CHECK(client && jack_set_process_callback(client, process, nullptr) == 0);
  CHECK(jack_set_freewheel_callback(client, [](int on, void *) { wanted = on; }, nullptr) == 0);
  CHECK(jack_activate(client) == 0);
  AWAIT(cycles, 1);
  CHECK(jack_set_freewheel(client, 1) == 0);
  AWAIT(played, 1);
  CHECK(jack_set_freewheel(client, 0) == 0 && jack_client_close(client) == 0);
}

} // namespace

int main(int argc, char **argv) {
  for (int index = 1; index < argc; index++) {
    const char *step = argv[index];
    if (strchr(step, '/')) add_track(step);
    else if (int count = atoi(step)) while (--count) add_track(argv[index - 1]);
    else if (IS(step, "freewheel")) freewheel();
    else for (Track &track : tracks) apply(step, track);
    if (IS(step, "unload")) tracks.clear();
  }
  puts("done");
}
