// Between callbacks at any pace, the thread blocks every signal without libc.
// Processor: x86_64
// Exactly: write
#include <signal.h>
#include "hooks.h"
#include "raw.h"

int main(void) {
  unsigned long all = -1, now = 0;
  for (int i = 0; i < 100000; i++) __rtsan_realtime_enter(), __rtsan_realtime_exit();
  raw(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, 0, 8);
  __rtsan_realtime_enter();
  int said = RAW_SAY("x");
  __rtsan_realtime_exit();
  raw(SYS_rt_sigprocmask, SIG_BLOCK, 0, (long)&now, 8);
  return !(said && now >> (SIGSYS - 1) & 1);
}
