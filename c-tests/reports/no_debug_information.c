// With symbols alone, a frame has its function, module and offset.
// Flags: -g0
// Exactly: usleep
// Output: #1 0x\w+ in main [^\n]*\(\S*case\+0x\w+\)
#include "hooks.h"
#include <unistd.h>
int main(void) {
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
}
