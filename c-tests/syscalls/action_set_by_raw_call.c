// After its first context, the program sets a handler that blocks every signal, without libc.
// Processor: x86_64
// Exactly: write
#include <signal.h>
#include <sys/time.h>
#include "hooks.h"
#include "raw.h"

static volatile int said;
static void handle(int signal) { said = signal == SIGALRM && RAW_SAY("x"); }

int main(void) {
  struct { void (*handler)(int); unsigned long flags, restorer, mask; } action;
  signal(SIGALRM, handle);
  __rtsan_realtime_enter(), __rtsan_realtime_exit();
  raw(SYS_rt_sigaction, SIGALRM, 0, (long)&action, 8);
  action.mask = -1;
  raw(SYS_rt_sigaction, SIGALRM, (long)&action, 0, 8);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100000}}, 0);
  __rtsan_realtime_enter();
  while (!said) continue;
  __rtsan_realtime_exit();
  raw(SYS_rt_sigaction, SIGALRM, 0, (long)&action, 8);
  return action.handler != handle || !(action.mask >> (SIGSYS - 1) & 1);
}
