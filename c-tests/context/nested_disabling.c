// Checking comes back at the outermost enable, and a context entered meanwhile stays unchecked.
// Exactly: sched_yield
#include "hooks.h"
#include <sched.h>
#include <unistd.h>
int main(void) {
  __rtsan_realtime_enter();
  __rtsan_disable();
  __rtsan_disable();
  usleep(1);
  __rtsan_enable();
  usleep(1);
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_notify_blocking_call("refill");
  __rtsan_realtime_exit();
  __rtsan_enable();
  sched_yield();
  __rtsan_realtime_exit();
}
