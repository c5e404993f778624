// Clocks, identities, signal masks and a signal's return are no violations, however they are called.
// Processor: x86_64
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#include "hooks.h"
#include "raw.h"

static volatile sig_atomic_t ticks;
static void tick(int signal) { ticks += signal == SIGALRM; }

int main(void) {
  struct sigaction action = {.sa_handler = tick};
  sigfillset(&action.sa_mask);
  sigaction(SIGALRM, &action, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, 0);
  pid_t pid = getpid();
  struct timespec now;
  int right = 1;
  __rtsan_realtime_enter();
  while (ticks < 50) {
    right &= raw(SYS_getpid, 0, 0, 0, 0) == pid && getpid() == pid && syscall(SYS_gettid) == pid;
    right &= clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now) == 0 && sched_getcpu() >= 0;
  }
  __rtsan_realtime_exit();
  return !right;
}
