// The entry points by which callbacks are found, with the least behind them.
#include "audio.hpp"

bool proving;
void (*cycle)();

static char object;
template <class Handle> static Handle *handle() { return reinterpret_cast<Handle *>(&object); }

const LADSPA_Descriptor *ladspa_descriptor(unsigned long) {
  static LADSPA_Descriptor plugin;
  plugin.Label = "mock";
  plugin.instantiate = [](auto...) { return handle<void>(); };
  plugin.run = callback;
  return &plugin;
}

const LV2_Descriptor *lv2_descriptor(uint32_t) {
  static LV2_Descriptor plugin;
  plugin.URI = "urn:mock";
  plugin.instantiate = [](auto...) { return handle<void>(); };
  plugin.run = callback;
  return &plugin;
}

static const clap_plugin_t *create_clap(const clap_plugin_factory_t *, const clap_host_t *, const char *) {
  static clap_plugin_t plugin;
  plugin.activate = [](auto...) { return true; };
  plugin.process = callback;
  return &plugin;
}

static const clap_plugin_factory_t clap_factory = {nullptr, nullptr, create_clap};
const clap_plugin_entry_t clap_entry = {CLAP_VERSION, nullptr, nullptr,
                                        [](const char *) -> const void * { return &clap_factory; }};

struct Processor : IAudioProcessor {
  v3_result queryInterface(const v3_tuid, void **) override { return V3_NO_INTERFACE; }
  v3_result setupProcessing(v3_process_setup *) override { return V3_OK; }
  v3_result setProcessing(v3_bool) override { return V3_OK; }
  v3_result process(v3_process_data *) override { return callback<v3_result>(); }
};

struct Factory : IPluginFactory {
  v3_result queryInterface(const v3_tuid, void **) override { return V3_NO_INTERFACE; }
  int32_t countClasses() override { return 0; }
  v3_result getClassInfo(int32_t, v3_class_info *) override { return V3_INVALID_ARG; }
  v3_result createInstance(const v3_tuid, const v3_tuid, void **made) override {
    *made = new Processor;
    return V3_OK;
  }
};

IPluginFactory *GetPluginFactory() { return new Factory; }

jack_nframes_t jack_get_sample_rate(jack_client_t *) { return RATE; }

int jack_set_process_callback(jack_client_t *, JackProcessCallback process, void *) {
  static auto saved = process;
  cycle = [] { saved(FRAMES, nullptr); };
  return 0;
}

pw_stream *pw_stream_new_simple(pw_loop *, const char *, pw_properties *, const pw_stream_events *events, void *) {
  static auto saved = events;
  cycle = [] { saved->process(nullptr); };
  return handle<pw_stream>();
}

int pw_stream_connect(pw_stream *, pw_direction, uint32_t, pw_stream_flags, const spa_pod **, uint32_t) { return 0; }

PaError Pa_OpenDefaultStream(PaStream **, int, int, PaSampleFormat, double, unsigned long, PaStreamCallback *process,
                             void *) {
  static auto saved = process;
  cycle = [] { saved(nullptr, nullptr, FRAMES, nullptr, 0, nullptr); };
  return paNoError;
}

int SDL_OpenAudio(SDL_AudioSpec *desired, SDL_AudioSpec *) {
  static auto saved = desired->callback;
  cycle = [] { saved(nullptr, nullptr, BYTES); };
  return 0;
}

void *SDL_OpenAudioDeviceStream(uint32_t, const Sdl3Spec *, Sdl3Callback *feed, void *) {
  static auto saved = feed;
  cycle = [] { saved(nullptr, &object, BYTES, BYTES); };
  return &object;
}
