// Inlined functions have frames of their own, with demangled names.
// Flags: -O2
// Exactly: usleep
// Output: #1 0x\w+ in [^\n]*wait[^\n]* \S*inlined_frames.cpp:10\b[^\n]*\n *#2 0x\w+ in [^\n]*step[^\n]* \S*inlined_frames.cpp:11\b[^\n]*\n *#3 0x\w+ in synth::Voice<float>::render\(int\) \S*inlined_frames.cpp:13\b
// Lacks: in _Z
#include "hooks.h"
#include <unistd.h>
volatile int after;
namespace synth {
[[gnu::always_inline]] inline void wait() { usleep(1), after = 1; }
[[gnu::always_inline]] inline void step() { wait(), after = 2; }
template <class Sample> struct Voice {
  [[gnu::noinline]] static void render(int frames) { step(), after = frames; }
};
}
int main(int argc, char **) {
  __rtsan_realtime_enter();
  synth::Voice<float>::render(argc);
  __rtsan_realtime_exit();
}
