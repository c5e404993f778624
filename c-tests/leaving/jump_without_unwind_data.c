// A jump ends the contexts that opened after its setjmp, in frames that cannot be unwound too.
// Flags: -fno-asynchronous-unwind-tables -fno-unwind-tables -g0
// Exactly: usleep
#include <sched.h>
#include <setjmp.h>
#include <unistd.h>
#include "hooks.h"

static jmp_buf recover, inner;
static volatile int length = 100;

__attribute__((noinline)) static void fail(void) {
  __rtsan_realtime_enter();
  longjmp(recover, 1);
}

__attribute__((noinline)) static void recover_inside(void) {
  if (!setjmp(inner)) longjmp(inner, 1);
}

int main(void) {
  if (!setjmp(recover)) fail();
  sched_yield();

  if (!setjmp(recover)) {
    char block[length];
    __asm__ volatile("" : : "r"(block));
    __rtsan_realtime_enter();
    longjmp(recover, 1);
  }
  sched_yield();

  if (!setjmp(recover)) {
    __rtsan_realtime_enter();
    recover_inside();
    usleep(1);
    longjmp(recover, 1);
  }
  sched_yield();
}
