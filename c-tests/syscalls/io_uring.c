// liburing enters the kernel by itself.
// Processor: x86_64
// Exactly: io_uring_enter
#include "hooks.h"
#include "raw.h"

int main(void) {
  __rtsan_realtime_enter();
  long result = raw(SYS_io_uring_enter, -1, 0, 0, 0);
  __rtsan_realtime_exit();
  return result >= 0;
}
