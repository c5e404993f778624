// A sandbox kills for the calls that checking needs. The program runs on, and the run fails.
// Processor: x86_64
// Output: seccomp filter that forbids .*done
// Status: 125
#include <sys/wait.h>
#include "hooks.h"
#include "sandbox.h"

__attribute__((noinline)) static void later(void) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
}

int main(void) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  SANDBOX(SECCOMP_RET_KILL_PROCESS, ALLOW(clone), ALLOW(set_robust_list), ALLOW(wait4));
  for (int call = 0; call < 1000; call++) later();
  int status;
  if (!fork()) later(), _exit(3);
  wait(&status);
  return status != 3 << 8 || write(1, "done", 4) != 4;
}
