// A trap puts nothing on a fiber's stack, below which lies another's.
// Processor: x86_64
// Link: -Wl,-z,now
// Exactly: write
#include <string.h>
#include <ucontext.h>
#include "hooks.h"
#include "raw.h"

static struct { char neighbour[32 << 10], stack[512]; } __attribute__((aligned(16))) memory;
static int said;
static void fiber(void) { said = RAW_SAY("x"); }

int main(void) {
  static ucontext_t outer, inner;
  static const char untouched[sizeof memory.neighbour];
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
  inner.uc_link = &outer;
  makecontext(&inner, fiber, 0);
  __rtsan_realtime_enter();
  swapcontext(&outer, &inner);
  __rtsan_realtime_exit();
  return !said || memcmp(memory.neighbour, untouched, sizeof untouched);
}
