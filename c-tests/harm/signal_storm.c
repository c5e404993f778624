// Signals land on every instruction of ours. Their handlers violate, open contexts and jump out.
// Reports: malloc free close sched_yield
// Never: futex|rt_sig.*|gettid|mmap|usleep
// Lacks: unbalanced
// Options: symbolize=0
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>
#include "hooks.h"

void *volatile kept;
static sigjmp_buf recover;
static volatile sig_atomic_t signals, may_jump;

static void on_alarm(int signal) {
  signals++;
  __rtsan_realtime_enter();
  if (signals % 64 == 0) close(-signal);
  __rtsan_realtime_exit();
  if (may_jump && signals % 4 == 0) siglongjmp(recover, 1);
}

__attribute__((noinline)) static void block(void) {
  __rtsan_realtime_enter();
  may_jump = 0;
  free(kept = malloc(8));
  may_jump = 1;
  for (int i = 0; i < 8; i++) close(-1);
  may_jump = 0;
  __rtsan_realtime_exit();
}

int main(void) {
  struct sigaction action = {.sa_handler = on_alarm};
  sigfillset(&action.sa_mask);
  sigaction(SIGALRM, &action, 0);
  block();
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
  sigsetjmp(recover, 1);
  for (may_jump = 0; signals < 3000;) block();
  signal(SIGALRM, SIG_IGN);

  usleep(1);
  __rtsan_realtime_enter();
  sched_yield();
  __rtsan_realtime_exit();
}
