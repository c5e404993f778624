// A sandbox allows checking and nothing more. The program is checked, and what it starts is not.
// Processor: x86_64
// Only: rtsan-run
// Exactly: write
// Output: starts is not checked
#include "hooks.h"
#include "sandbox.h"

int main(void) {
  SANDBOX(SECCOMP_RET_KILL_PROCESS, ALLOW_CHECKING, ALLOW(execve), ALLOW(brk), ALLOW(access), ALLOW(openat),
          ALLOW(read), ALLOW(pread64), ALLOW(fstat), ALLOW(newfstatat), ALLOW(close), ALLOW(mprotect), ALLOW(munmap),
          ALLOW(arch_prctl), ALLOW(set_tid_address), ALLOW(set_robust_list), ALLOW(rseq), ALLOW(prlimit64),
          ALLOW(getrandom));
  __rtsan_realtime_enter();
  int written = write(1, "8 bytes.", 8);
  __rtsan_realtime_exit();
  execl("/bin/true", "true", (char *)0);
  return written;
}
