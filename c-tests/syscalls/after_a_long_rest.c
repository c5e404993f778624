// A thread that makes many calls between its contexts is trapped again, and keeps its mask.
// Processor: x86_64
// Exactly: write write write
#include <signal.h>
#include <unistd.h>
#include "hooks.h"
#include "raw.h"

static void work(void) {
  for (int i = 0; i < 1000; i++) lseek(-1, 0, SEEK_CUR);
}

static int blocks_trap(void) {
  sigset_t mask;
  return sigprocmask(SIG_BLOCK, 0, &mask) == 0 && sigismember(&mask, SIGSYS);
}

int main(void) {
  sigset_t all;
  sigfillset(&all), sigprocmask(SIG_BLOCK, &all, 0);
  __rtsan_realtime_enter();
  int right = RAW_SAY("a");
  __rtsan_realtime_exit();
  work();
  right &= blocks_trap();

  __rtsan_realtime_enter();
  right &= RAW_SAY("b");
  __rtsan_disable();
  work();
  __rtsan_enable();
  right &= RAW_SAY("c");
  __rtsan_realtime_exit();
  work();
  return !(right && blocks_trap());
}
