// Each raw call is reported once by name, and all of them happen, with their results and errors.
// Processor: x86_64
// Exactly: write close
// Output: Intercepted system call `write`.*#0 \S+ in raw .*in main .*xxx
#include <errno.h>
#include "hooks.h"
#include "raw.h"

int main(void) {
  int right = 1;
  errno = 77;
  __rtsan_realtime_enter();
  for (volatile int i = 0; i < 3; i++) right &= RAW_SAY("x");
  right &= raw(SYS_close, -1, 0, 0, 0) == -EBADF;
  __rtsan_realtime_exit();
  return !(right && errno == 77);
}
