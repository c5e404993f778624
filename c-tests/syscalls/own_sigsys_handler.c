// The program's handler, set before or after the first context, gets its signals and none of ours.
// Processor: x86_64
// Exactly: write write
#include <signal.h>
#include "hooks.h"
#include "raw.h"

static volatile sig_atomic_t early, late;
static void on_early(int signal) { early += signal == SIGSYS; }
static void on_late(int signal, siginfo_t *info, void *context) { late += signal == info->si_signo && context; }

int main(void) {
  signal(SIGSYS, on_early);
  __rtsan_realtime_enter();
  int right = RAW_SAY("a");
  __rtsan_realtime_exit();
  raise(SIGSYS);

  struct sigaction old, action = {.sa_sigaction = on_late, .sa_flags = SA_SIGINFO};
  sigfillset(&action.sa_mask);
  sigaction(SIGSYS, &action, &old);
  right &= old.sa_handler == on_early;
  __rtsan_realtime_enter();
  right &= RAW_SAY("b");
  __rtsan_realtime_exit();
  raise(SIGSYS);

  sigaction(SIGUSR1, &action, 0), sigaction(SIGUSR1, 0, &old);
  right &= old.sa_sigaction == on_late && sigismember(&old.sa_mask, SIGSYS);
  return !(right && early == 1 && late == 1);
}
