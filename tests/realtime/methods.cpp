// Functions whose symbols are not what their source suggests.
#include <unistd.h>

#include <cstdlib>

void *volatile kept;

struct First { virtual void render() = 0; };
struct Second { virtual void render() = 0; };
struct Shared { virtual void render() = 0; };

// The second and third base reach the method through thunks, which may hold a copy of it.
struct Synth : First, Second, virtual Shared {
  void render() override;
} synth;

void Synth::render() { kept = std::malloc(1); }

First *volatile first = &synth;
Second *volatile second = &synth;
Shared *volatile shared = &synth;

namespace dsp {
template <class Sample>
struct Gain {
  [[gnu::noinline]] static void tick() {
    usleep(sizeof(Sample));
    kept = nullptr;
  }
};
}  // namespace dsp

void inlined() { kept = &synth; }

int main() {
  for (int block = 0; block < 10; block++) {
    first->render();
    second->render();
    shared->render();
  }
  dsp::Gain<float>::tick();
  dsp::Gain<double>::tick();
  inlined();
}
