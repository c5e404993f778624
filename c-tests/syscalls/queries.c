// Asking the kernel about oneself never waits.
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>
#include "hooks.h"

int main(void) {
  struct sched_param priority;
  struct rlimit limit;
  __rtsan_realtime_enter();
  int right = sched_getscheduler(0) >= 0 && sched_getparam(0, &priority) == 0 && sbrk(0) != (void *)-1;
  right &= getrlimit(RLIMIT_STACK, &limit) == 0 && getpriority(PRIO_PROCESS, 0) < 20;
  __rtsan_realtime_exit();
  return !right;
}
