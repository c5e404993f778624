// A handler edits the mask that its return restores: in a context, between two, and during a wait.
// Processor: x86_64
// Exactly: write write write
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <ucontext.h>
#include "hooks.h"
#include "raw.h"

static volatile int handled;

static void handle(int signal, siginfo_t *info, void *context) {
  sigaddset(&((ucontext_t *)context)->uc_sigmask, SIGSYS);
  handled = info->si_signo == signal;
}

// Returns whether SIGSYS was blocked.
static int start_again(void) {
  sigset_t none, old;
  sigemptyset(&none), sigprocmask(SIG_SETMASK, &none, &old);
  handled = 0;
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50000}}, 0);
  __rtsan_realtime_enter(), __rtsan_realtime_exit();
  return sigismember(&old, SIGSYS);
}

int main(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = handle, .sa_flags = SA_SIGINFO}, 0);
  int right = !start_again();
  __rtsan_realtime_enter();
  while (!handled) continue;
  right &= RAW_SAY("a");
  __rtsan_realtime_exit();

  right &= start_again();
  while (!handled) continue;
  __rtsan_realtime_enter();
  right &= RAW_SAY("b");
  __rtsan_realtime_exit();

  right &= start_again();
  while (!handled) poll(0, 0, 1);
  __rtsan_realtime_enter();
  right &= RAW_SAY("c");
  __rtsan_realtime_exit();
  return !(right && start_again());
}
