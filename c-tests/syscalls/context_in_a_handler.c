// A handler opens a context during a wait, and its return blocks SIGSYS again.
// Processor: x86_64
// Exactly: ppoll write
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include "hooks.h"
#include "raw.h"

static void handle(int signal __attribute__((unused))) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
}

int main(void) {
  sigset_t others;
  sigfillset(&others), sigprocmask(SIG_SETMASK, &others, 0), sigdelset(&others, SIGUSR1);
  signal(SIGUSR1, handle), raise(SIGUSR1);
  __rtsan_realtime_enter();
  int right = ppoll(0, 0, 0, &others) == -1 && RAW_SAY("x");
  __rtsan_realtime_exit();
  return !right;
}
