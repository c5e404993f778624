// A raw call that blocks is interrupted by a signal as usual, and the handler's stack leads back to it.
// Processor: x86_64
// Exactly: pause sched_yield
// Output: in sched_yield .*in on_alarm .*in main
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/time.h>
#include "hooks.h"
#include "raw.h"

static void on_alarm(int signal) { __asm__ volatile("" : : "r"(sched_yield() + signal)); }

int main(void) {
  signal(SIGALRM, on_alarm);
  setitimer(ITIMER_REAL, &(struct itimerval){{1, 0}, {1, 0}}, 0);
  __rtsan_realtime_enter();
  long result = raw(SYS_pause, 0, 0, 0, 0);
  __rtsan_realtime_exit();
  return result != -EINTR;
}
