// Delivering a trap touches a new page of the stack, and page faults raise signals too.
// Processor: x86_64
// Options: deny=page-fault
// Reports: sched_yield
#include <alloca.h>
#include "hooks.h"
#include "raw.h"

__attribute__((noinline)) static long yield_below(int bytes) {
  __asm__ volatile("" : : "r"(alloca(bytes)));
  return raw(SYS_sched_yield, 0, 0, 0, 0);
}

int main(void) {
  long failed = 0;
  __rtsan_realtime_enter();
  for (int bytes = 1; bytes < 1 << 20; bytes += 9000) failed |= yield_below(bytes);
  __rtsan_realtime_exit();
  return failed != 0;
}
