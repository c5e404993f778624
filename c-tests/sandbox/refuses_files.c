// A sandbox makes every other call fail. The report still reaches stderr.
// Processor: x86_64
// Exactly: sched_yield
#include <errno.h>
#include <sched.h>
#include "hooks.h"
#include "sandbox.h"

int main(void) {
  SANDBOX(SECCOMP_RET_ERRNO | EPERM, ALLOW_CHECKING);
  __rtsan_realtime_enter();
  sched_yield();
  __rtsan_realtime_exit();
}
