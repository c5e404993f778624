// A program that fails by itself keeps its status.
// Options: exitcode=50
// Exactly: usleep
// Status: 3
#include "hooks.h"
#include <unistd.h>
int main(void) {
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  return 3;
}
