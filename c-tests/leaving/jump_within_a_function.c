// A jump to a setjmp before the context ends it; one to a setjmp inside it does not.
// Exactly: usleep
#include <sched.h>
#include <setjmp.h>
#include <unistd.h>
#include "hooks.h"

static jmp_buf recover;

int main(void) {
  if (!setjmp(recover)) {
    __rtsan_realtime_enter();
    longjmp(recover, 1);
  }
  sched_yield();

  __rtsan_realtime_enter();
  if (!setjmp(recover)) longjmp(recover, 1);
  usleep(1);
  __rtsan_realtime_exit();
}
