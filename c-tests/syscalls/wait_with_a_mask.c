// A raw wait brings a mask that blocks SIGSYS, and a handler runs under it.
// Processor: x86_64
// Exactly: rt_sigsuspend write
#include <errno.h>
#include <signal.h>
#include "hooks.h"
#include "raw.h"

static volatile sig_atomic_t handled;
static void handle(int signal) { handled = signal; }

int main(void) {
  sigset_t others;
  sigfillset(&others), sigprocmask(SIG_SETMASK, &others, 0), sigdelset(&others, SIGUSR1);
  signal(SIGUSR1, handle), raise(SIGUSR1);
  __rtsan_realtime_enter();
  int right = raw(SYS_rt_sigsuspend, (long)&others, 8, 0, 0) == -EINTR && RAW_SAY("x");
  __rtsan_realtime_exit();
  return !(right && handled == SIGUSR1);
}
