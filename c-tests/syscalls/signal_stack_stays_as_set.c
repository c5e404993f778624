// The program never sees the signal stack that we lend it, and keeps one that it sets in a context.
// Processor: x86_64
// Reports: write
#include <signal.h>
#include "hooks.h"
#include "raw.h"

int main(void) {
  static char memory[64 << 10];
  stack_t own = {.ss_sp = memory, .ss_size = sizeof memory}, now;
  __rtsan_realtime_enter(), __rtsan_realtime_exit();
  int right = !sigaltstack(0, &now) && now.ss_flags == SS_DISABLE;
  __rtsan_realtime_enter();
  right &= !sigaltstack(&own, &now) && now.ss_flags == SS_DISABLE;
  __rtsan_realtime_exit();
  __rtsan_realtime_enter();
  right &= RAW_SAY("x");
  __rtsan_realtime_exit();
  return !(right && !sigaltstack(0, &now) && now.ss_sp == memory);
}
