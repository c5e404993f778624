// The first pthread_once ends with a wake, though nobody waits. What its function does is checked.
// Exactly: sched_yield
#include <pthread.h>
#include <sched.h>
#include "hooks.h"

static void set_up(void) { sched_yield(); }

int main(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  __rtsan_realtime_enter();
  pthread_once(&once, set_up);
  __rtsan_realtime_exit();
}
