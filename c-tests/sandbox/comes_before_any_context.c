// A context that opens after checking had to stop fails the run.
// Processor: x86_64
// Only: linked
// Output: seccomp filter that forbids
// Status: 125
#include "hooks.h"
#include "sandbox.h"

int main(void) {
  SANDBOX(SECCOMP_RET_KILL_PROCESS, ALLOW(read));
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
}
