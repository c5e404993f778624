// Call sites that other files cannot link to, and namesakes that are clean unless NEW is set.
#include <rtsan.h>

#include <cstdlib>
#include <string>

static void *volatile kept;

#ifdef NEW
#define LATER kept = std::malloc(2)
#else
#define LATER kept = nullptr
#endif
#define ALLOCATE (kept = std::malloc(1), kept = nullptr)

namespace dsp {
static void grow(int) { ALLOCATE; }
}  // namespace dsp

namespace ui {
static void grow(int) { LATER; }
}  // namespace ui

namespace {
struct Voice {
  Voice() { ALLOCATE; }
  void start(const std::string &) const { ALLOCATE; }
  void operator()(float) { ALLOCATE; }
};

struct Meter {
  void start() { LATER; }
  void operator()(float) { LATER; }
};

template <class Sample>
struct Bank {
  void fill(Sample) { ALLOCATE; }
};

template <class Sample>
void mix(Sample) { ALLOCATE; }

void reset() { ALLOCATE; }
}  // namespace

static void plain(int) { ALLOCATE; }

struct Synth {
  void render(int block) const {
    [&](int) { ALLOCATE; }(block);
  }
  void generic(int block) {
    [&](auto) { ALLOCATE; }(block);
  }
  void nested() {
    [] { [] { ALLOCATE; }(); }();
  }
  void local() {
    struct Helper {
      static void run() { ALLOCATE; }
    };
    Helper::run();
  }
  void draw() {
    [] { LATER; }();
  }
};

template <class Sample>
static void each(Sample sample) {
  [](Sample) { ALLOCATE; }(sample);
}

int main(int count, char **) {
  std::string name;
  RTSAN_NONBLOCKING_SCOPE;
  dsp::grow(count);
  ui::grow(count);
  Voice voice;
  voice.start(name);
  voice(1);
  Meter().start();
  Meter()(1);
  Bank<float>().fill(1);
  mix(1.0);
  reset();
  plain(count);
  Synth synth;
  synth.render(count);
  synth.generic(count);
  synth.nested();
  synth.local();
  synth.draw();
  each(count);
  [&] { ALLOCATE; }();
}
