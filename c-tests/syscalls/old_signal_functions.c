// System V's functions change the program's view of SIGSYS, and leave the trap working.
// Processor: x86_64
// Flags: -D_GNU_SOURCE -Wno-deprecated-declarations
// Exactly: write write write
#include <signal.h>
#include "hooks.h"
#include "raw.h"

static volatile sig_atomic_t seen;
static void count(int signal) { seen += signal == SIGSYS; }

#define TRAPPED(text) (__rtsan_realtime_enter(), right &= RAW_SAY(text), __rtsan_realtime_exit())

int main(void) {
  int right = 1;
  TRAPPED("a");
  right &= sigignore(SIGSYS) == 0;
  raise(SIGSYS);
  right &= sigset(SIGSYS, count) == SIG_IGN && sigset(SIGSYS, SIG_HOLD) == count;
  TRAPPED("b");
  right &= sigset(SIGSYS, count) == SIG_HOLD && siginterrupt(SIGSYS, 0) == 0;
  TRAPPED("c");
  raise(SIGSYS);
  struct sigaction action;
  sigaction(SIGSYS, 0, &action);
  return !(right && seen == 1 && action.sa_handler == count && action.sa_flags & SA_RESTART);
}
