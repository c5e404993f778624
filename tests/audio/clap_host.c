// clap_host LIBRARY STEP...: each step runs a block, after `offline`, `realtime`, `move` (every
// control), `reload` or `-` (nothing).
#include "clap_extensions.h"
#include "fixture.h"
#include <clap/entry.h>
#include <clap/ext/params.h>
#include <clap/plugin-factory.h>

enum { FRAMES = 256, MOST_EVENTS = 64 };

static void *library;
static const clap_plugin_entry_t *entry;
static const clap_plugin_t *plugin;
static clap_event_param_value_t events[MOST_EVENTS];
static uint32_t event_count;

static const void *no_extension(const clap_host_t *host, const char *id) {
  return (void)host, (void)id, NULL;
}
static void ignore(const clap_host_t *host) { (void)host; }
static uint32_t count_events(const clap_input_events_t *list) { return (void)list, event_count; }

static const clap_event_header_t *get_event(const clap_input_events_t *list, uint32_t index) {
  return (void)list, &events[index].header;
}

static bool drop_event(const clap_output_events_t *list, const clap_event_header_t *event) {
  return list && event;
}

static void start(const char *path) {
  static const clap_host_t host = {CLAP_VERSION_INIT, NULL,   "host", "",    "", "1",
                                   no_extension,      ignore, ignore, ignore};
  library = load(path, RTLD_NOW);
#ifdef LINKED
  entry = &clap_entry;
#else
  entry = dlsym(library, "clap_entry");
#endif
  CHECK(clap_version_is_compatible(entry->clap_version) && entry->init(path));
  CHECK(!entry->get_factory("unknown"));
  const clap_plugin_factory_t *factory = entry->get_factory(CLAP_PLUGIN_FACTORY_ID);
  plugin = factory->create_plugin(factory, &host, factory->get_plugin_descriptor(factory, 0)->id);
  CHECK(plugin->init(plugin) && plugin->activate(plugin, 48000, 1, FRAMES) &&
        plugin->start_processing(plugin));
}

static void stop(void) {
  plugin->stop_processing(plugin);
  plugin->deactivate(plugin);
  plugin->destroy(plugin);
  entry->deinit();
  CHECK(dlclose(library) == 0);
}

static void move_controls(void) {
  const clap_plugin_params_t *controls = plugin->get_extension(plugin, CLAP_EXT_PARAMS);
  for (clap_param_info_t info; event_count < controls->count(plugin); event_count++) {
    CHECK(event_count < MOST_EVENTS && controls->get_info(plugin, event_count, &info));
    events[event_count] = (clap_event_param_value_t){
        {sizeof *events, 0, CLAP_CORE_EVENT_SPACE_ID, CLAP_EVENT_PARAM_VALUE, 0},
        info.id,
        info.cookie,
        -1,
        -1,
        -1,
        -1,
        info.default_value + 1};
  }
}

static void run_block(void) {
  static float samples[4][FRAMES];
  float *in[] = {samples[0], samples[1]}, *out[] = {samples[2], samples[3]};
  clap_audio_buffer_t input = {.data32 = in, .channel_count = 2},
                      output = {.data32 = out, .channel_count = 2};
  clap_input_events_t in_events = {NULL, count_events, get_event};
  clap_output_events_t out_events = {NULL, drop_event};
  clap_process_t block = {-1, FRAMES, NULL, &input, &output, 1, 1, &in_events, &out_events};
  CHECK(plugin->process(plugin, &block) == CLAP_PROCESS_CONTINUE);
  event_count = 0;
}

int main(int argc, char **argv) {
  start(argv[1]);
  for (int index = 2; index < argc; index++) {
    const char *step = argv[index];
    if (IS(step, "move")) {
      move_controls();
    } else if (IS(step, "reload")) {
      stop();
      start(argv[1]);
    } else if (!IS(step, "-")) {
      const clap_plugin_render_t *render = plugin->get_extension(plugin, CLAP_EXT_RENDER);
      CHECK(render->set(plugin, IS(step, "offline") ? CLAP_RENDER_OFFLINE : CLAP_RENDER_REALTIME));
    }
    run_block();
  }
  stop();
  puts("done");
}
