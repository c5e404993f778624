// Contexts nest more deeply than a byte or a short can count.
// Exactly: usleep
#include "hooks.h"
#include <unistd.h>
int main(void) {
  enum { DEPTH = 65536 };
  for (int i = 0; i <= DEPTH; i++) __rtsan_realtime_enter();
  for (int i = 0; i < DEPTH; i++) __rtsan_realtime_exit();
  usleep(1);
  __rtsan_realtime_exit();
  sleep(0);
}
