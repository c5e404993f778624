// audio_host API: prints the nanoseconds for one call of an empty callback through that API.
#include "audio.hpp"

static void ladspa() {
  static auto *plugin = ladspa_descriptor(0);
  static auto instance = plugin->instantiate(plugin, RATE);
  cycle = [] { plugin->run(instance, FRAMES); };
}

static void lv2() {
  static auto *plugin = lv2_descriptor(0);
  static auto instance = plugin->instantiate(plugin, RATE, "", nullptr);
  cycle = [] { plugin->run(instance, FRAMES); };
}

static void clap() {
  auto *entry = static_cast<const clap_plugin_entry_t *>(dlsym(load("./libmock.so", RTLD_NOW), "clap_entry"));
  auto *factory = static_cast<const clap_plugin_factory_t *>(entry->get_factory(CLAP_PLUGIN_FACTORY_ID));
  static auto *plugin = factory->create_plugin(factory, nullptr, "");
  static clap_process_t block;
  block.frames_count = FRAMES;
  plugin->activate(plugin, RATE, 1, FRAMES);
  cycle = [] { plugin->process(plugin, &block); };
}

static void vst3() {
  void *made;
  const v3_tuid any_class = {};
  GetPluginFactory()->createInstance(any_class, v3_audio_processor_iid, &made);
  static auto *processor = static_cast<IAudioProcessor *>(made);
  static v3_process_data block;
  block.nframes = FRAMES;
  v3_process_setup setup = {V3_REALTIME, V3_SAMPLE_32, FRAMES, RATE};
  processor->setupProcessing(&setup);
  cycle = [] { processor->process(&block); };
}

static void pipewire() {
  static pw_stream_events events;
  events.version = PW_VERSION_STREAM_EVENTS;
  events.process = callback;
  pw_stream *stream = pw_stream_new_simple(nullptr, "mock", nullptr, &events, nullptr);
  pw_stream_connect(stream, PW_DIRECTION_OUTPUT, 0, PW_STREAM_FLAG_RT_PROCESS, nullptr, 0);
}

static void sdl2() {
  SDL_AudioSpec spec = {RATE, AUDIO_F32, 2, 0, FRAMES, 0, BYTES, callback, nullptr};
  SDL_OpenAudio(&spec, nullptr);
}

static void *play(void *) {
  print_figure(paced(cycle));
  proving = true;
  cycle();
  return nullptr;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  const char *api = argv[1];
  const uint32_t sdl3_default_playback = 0xFFFFFFFF;
  if (IS(api, "ladspa")) ladspa();
  if (IS(api, "lv2")) lv2();
  if (IS(api, "clap")) clap();
  if (IS(api, "vst3")) vst3();
  if (IS(api, "jack")) jack_set_process_callback(reinterpret_cast<jack_client_t *>(argv), callback, nullptr);
  if (IS(api, "pipewire")) pipewire();
  if (IS(api, "portaudio")) Pa_OpenDefaultStream(nullptr, 0, 2, paFloat32, RATE, FRAMES, callback, nullptr);
  if (IS(api, "sdl2")) sdl2();
  if (IS(api, "sdl3")) SDL_OpenAudioDeviceStream(sdl3_default_playback, nullptr, callback, nullptr);
  CHECK(cycle);
  on_audio_thread(play, nullptr);
}
