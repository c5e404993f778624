// Neither the hooks nor a report, first or repeated, change errno.
// Exactly: close sched_yield refill
#include "hooks.h"
#include <errno.h>
#include <sched.h>
#include <unistd.h>
int main(void) {
  int wrong = 0;
  for (volatile int block = 0; block < 3; block++) {
    errno = EDOM;
    __rtsan_realtime_enter();
    wrong |= errno != EDOM;
    wrong |= (close(-1) != -1 || errno != EBADF) << 1;
    errno = ERANGE;
    sched_yield();
    __rtsan_notify_blocking_call("refill");
    wrong |= (errno != ERANGE) << 2;
    __rtsan_realtime_exit();
    wrong |= (errno != ERANGE) << 3;
  }
  return wrong;
}
