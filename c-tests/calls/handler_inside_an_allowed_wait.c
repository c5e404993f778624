// So is one that interrupts a wait that the user allows.
// Options: allow=sleep
// Exactly: close
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>
#include "hooks.h"

static volatile int handled;
static void handle(int signal) { handled = close(-signal); }

int main(void) {
  signal(SIGALRM, handle);
  __rtsan_realtime_enter(), __rtsan_realtime_exit();
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 100000}}, 0);
  __rtsan_realtime_enter();
  while (!handled) sleep(1);
  __rtsan_realtime_exit();
}
