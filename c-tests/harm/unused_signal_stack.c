// A program that expects no signal may share its signal stack, or free it. No trap touches it.
// Processor: x86_64
// Exactly: write
#include <sys/mman.h>
#include "raw.h"
#include "signals.h"

int main(void) {
  size_t size = 64 << 10;
  void *forbidden = mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  sigaltstack(&(stack_t){.ss_sp = forbidden, .ss_size = size}, 0);
  __rtsan_realtime_enter();
  int said = RAW_SAY("x");
  __rtsan_realtime_exit();
  return !said || signal_stack_size() != size;
}
