// An exit or an enable with nothing to end is reported, and checking goes on as before.
// Exactly: usleep
// Output: Unbalanced call to `__rtsan_realtime_exit`.*in main .*Unbalanced call to `__rtsan_enable`
#include <sched.h>
#include <unistd.h>
#include "hooks.h"

int main(void) {
  __rtsan_realtime_exit();
  __rtsan_enable();
  sched_yield();
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  return sched_yield();
}
