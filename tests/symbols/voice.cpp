// Allocates in the standard library, under an inlined function, in a context.
#include <vector>

extern "C" void __rtsan_realtime_enter();
extern "C" void __rtsan_realtime_exit();

namespace synth {

struct Voice {
  std::vector<float> samples;

  __attribute__((always_inline)) void add(float sample) {
    samples.push_back(sample); // line 13
  }
};

__attribute__((noinline)) void render(Voice &voice) {
  __rtsan_realtime_enter();
  voice.add(1); // line 19
  __rtsan_realtime_exit();
}

} // namespace synth

int main() {
  synth::Voice voice;
  synth::render(voice); // line 27
  return voice.samples.size() != 1;
}
