// Disabling holds for contexts that start later, and enabling starts none.
// Exactly: sched_yield
#include "hooks.h"
#include <sched.h>
#include <unistd.h>
int main(void) {
  __rtsan_disable();
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  __rtsan_enable();
  usleep(1);
  __rtsan_realtime_enter();
  sched_yield();
  __rtsan_realtime_exit();
}
