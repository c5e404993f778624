// A jump out of a disabled scope, or out of a reported call, turns checking back on.
// Exactly: usleep pause sched_yield
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>
#include "hooks.h"

static sigjmp_buf recover;
static void on_alarm(int signal) { siglongjmp(recover, signal); }

__attribute__((noinline)) static void load(void) {
  __rtsan_disable();
  siglongjmp(recover, 1);
}

int main(void) {
  signal(SIGALRM, on_alarm);
  __rtsan_realtime_enter();
  if (!sigsetjmp(recover, 1)) load();
  usleep(1);
  if (!sigsetjmp(recover, 1)) {
    __rtsan_disable();
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {1, 0}}, 0);
    __rtsan_enable();
    pause();
  }
  sched_yield();
  __rtsan_realtime_exit();
}
