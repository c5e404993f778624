// An exception leaves a patched method, and the handler's own calls are not real-time.
#include <cstdio>
#include <stdexcept>

namespace dsp {
struct Engine {
  virtual ~Engine() = default;
  [[gnu::noinline]] virtual void render(float *out, int frames) {
    if (frames < 0) throw std::length_error("negative");
    out[0] = static_cast<float>(frames);
  }
};
}  // namespace dsp

dsp::Engine *volatile engine = new dsp::Engine;

int main() {
  float out[1];
  int caught = 0;
  for (volatile int block = 0; block < 300; block = block + 1) {
    try {
      engine->render(out, block % 3 - 1);
    } catch (const std::length_error &) {
      caught++;
    }
  }
  std::printf("caught %d\n", caught);
}
