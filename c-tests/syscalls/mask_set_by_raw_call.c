// Between callbacks the thread blocks every signal without libc, where nothing can see it do so.
// Processor: x86_64
// Exactly: write
#include <signal.h>
#include <unistd.h>
#include "hooks.h"
#include "raw.h"

int main(void) {
  unsigned long all = -1;
  for (int i = 0; i < 600; i++) usleep(100), __rtsan_realtime_enter(), __rtsan_realtime_exit();
  raw(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, 0, 8);
  __rtsan_realtime_enter();
  int said = RAW_SAY("x");
  __rtsan_realtime_exit();
  return !said;
}
