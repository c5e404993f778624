// An echo plugin with one real-time bug. docs/guide.md finds it and fixes it.
#include <algorithm>
#include <ladspa.h>
#include <vector>

enum Port { Input, Output, Time };

struct Echo {
  float *ports[3] = {};
  float sampleRate;
  std::vector<float> line;
  size_t position = 0;

  explicit Echo(float rate) : sampleRate(rate) {
    line.resize(sampleRate / 2);
  }

  void process(size_t frames) {
    const size_t length = std::clamp(*ports[Time], 0.01f, 2.0f) * sampleRate;
    if (length > line.size()) line.resize(length);
    for (size_t i = 0; i < frames; i++) {
      if (position >= length) position = 0;
      const float input = ports[Input][i];
      ports[Output][i] = input + 0.5f * line[position];
      line[position++] = input;
    }
  }
};

// The rest describes the plugin to its host.

static const LADSPA_PortDescriptor portKinds[] = {LADSPA_PORT_INPUT | LADSPA_PORT_AUDIO,
                                                  LADSPA_PORT_OUTPUT | LADSPA_PORT_AUDIO,
                                                  LADSPA_PORT_INPUT | LADSPA_PORT_CONTROL};
static const char *const portNames[] = {"Input", "Output", "Time"};
static const LADSPA_PortRangeHint portRanges[] = {
    {}, {}, {LADSPA_HINT_BOUNDED_BELOW | LADSPA_HINT_BOUNDED_ABOVE | LADSPA_HINT_DEFAULT_LOW, 0, 2}};

static LADSPA_Descriptor describe() {
  LADSPA_Descriptor plugin = {};
  plugin.UniqueID = 900;
  plugin.Label = plugin.Name = "Echo";
  plugin.Maker = plugin.Copyright = "None";
  plugin.PortCount = 3;
  plugin.PortDescriptors = portKinds;
  plugin.PortNames = portNames;
  plugin.PortRangeHints = portRanges;
  plugin.instantiate = [](auto, unsigned long rate) -> void * { return new Echo(rate); };
  plugin.connect_port = [](void *echo, unsigned long port, float *data) {
    static_cast<Echo *>(echo)->ports[port] = data;
  };
  plugin.run = [](void *echo, unsigned long frames) { static_cast<Echo *>(echo)->process(frames); };
  plugin.cleanup = [](void *echo) { delete static_cast<Echo *>(echo); };
  return plugin;
}

const LADSPA_Descriptor *ladspa_descriptor(unsigned long index) {
  static const LADSPA_Descriptor plugin = describe();
  return index == 0 ? &plugin : nullptr;
}
