// A handler that asks for a signal stack runs on the program's, or on the thread's own if it has none.
// Its raw calls are still seen, however little room is left.
// Processor: x86_64
// Link: -Wl,-z,now
// Exactly: write write
#include <alloca.h>
#include "raw.h"
#include "signals.h"

static struct { char below[16 << 10], stack[32 << 10]; } memory;
static volatile size_t used, place;

static void handle(int signal) {
  volatile char *bytes = alloca(used);
  for (size_t left = used; left--;) bytes[left] = signal;
  if (used > sizeof memory.stack ? RAW_SAY("a") : raw(SYS_write, 1, (long)"b", 1, 0) + bytes[0]) place = (size_t)bytes;
}

static size_t interrupt_a_context(size_t bytes) {
  used = bytes, place = 0;
  empty_context();
  alarm_soon(handle, SA_ONSTACK);
  __rtsan_realtime_enter();
  while (!place) continue;
  __rtsan_realtime_exit();
  return place;
}

int main(void) {
  int right = (size_t)&right - interrupt_a_context(400000) < 500000;
  sigaltstack(&(stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack}, 0);
  right &= interrupt_a_context(18000) - (size_t)memory.stack < sizeof memory.stack;
  for (size_t byte = 0; byte < sizeof memory.below; byte++) right &= !memory.below[byte];
  return !right;
}
