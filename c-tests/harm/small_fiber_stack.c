// A thread's first context, an empty one, opens on a stack of 4 KiB.
// Link: -Wl,-z,now
// Output: done
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>
#include "hooks.h"

static void fiber(void) { __rtsan_realtime_enter(); __rtsan_realtime_exit(); }
int main(void) {
  static ucontext_t outer, inner;
  char *pages = mmap(0, 68 << 10, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, 64 << 10, PROT_NONE);
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = pages + (64 << 10), .ss_size = 4096};
  inner.uc_link = &outer;
  makecontext(&inner, fiber, 0);
  swapcontext(&outer, &inner);
  puts("done");
}
