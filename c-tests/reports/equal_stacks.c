// Equal stacks are reported once, and counted; the same call from elsewhere is reported again.
// Options: print_stats_on_exit=true
// Exactly: sched_yield sched_yield
// Output: Total error count: 101\n\s*Unique error count: 2\n
#include "hooks.h"
#include <sched.h>
int main(void) {
  for (volatile int block = 0; block < 100; block++) {
    __rtsan_realtime_enter();
    sched_yield();
    __rtsan_realtime_exit();
  }
  __rtsan_realtime_enter();
  sched_yield();
  __rtsan_realtime_exit();
}
