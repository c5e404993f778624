// A context lasts until the outermost exit.
// Exactly: usleep sched_yield
#include "hooks.h"
#include <sched.h>
#include <unistd.h>
int main(void) {
  __rtsan_realtime_enter();
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  sched_yield();
  __rtsan_realtime_exit();
  sleep(0);
}
