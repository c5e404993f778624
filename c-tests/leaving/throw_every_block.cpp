// The context's own function throws, from its cold part and with a statically linked unwinder, more
// often than there are slots for scopes. Then the same call site runs code that is not real-time.
// Flags: -O2
// Link: -static-libstdc++ -static-libgcc
// Reports: malloc sched_yield
// Never: usleep|free
// Lacks: unbalanced
#include <sched.h>
#include <unistd.h>
#include "hooks.h"

[[gnu::noinline]] void render(int frames) {
  __rtsan_realtime_enter();
  if (frames > 0) throw frames;
  sched_yield();
  __rtsan_realtime_exit();
}

[[gnu::noinline]] void rest(int) { asm volatile("" : : "r"(usleep(1))); }

int main() {
  for (int block = 500; block >= -500; block--) {
    void (*volatile step)(int) = block % 200 == 1 || block < 0 ? rest : render;
    try {
      step(block);
    } catch (int) {
    }
  }
}
