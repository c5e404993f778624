// A switch to another stack and back leaves no context, and reports work on that stack.
// Exactly: usleep sched_yield
// Output: in usleep .*in fiber
#include <sched.h>
#include <ucontext.h>
#include <unistd.h>
#include "hooks.h"

static ucontext_t outer, inner;
static char stack[16 << 10];

static void fiber(void) {
  usleep(1);
  swapcontext(&inner, &outer);
}

int main(void) {
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&inner, fiber, 0);
  __rtsan_realtime_enter();
  swapcontext(&outer, &inner);
  sched_yield();
  __rtsan_realtime_exit();
}
