// The trap is set again in a forked child, and stays set in the parent of a vfork.
// Processor: x86_64
// Exactly: write vfork close
#include <sys/wait.h>
#include <unistd.h>
#include "hooks.h"
#include "raw.h"

int main(void) {
  for (int i = 0; i < 5000; i++) __rtsan_realtime_enter(), __rtsan_realtime_exit();
  if (!fork()) {
    __rtsan_realtime_enter();
    _exit(!RAW_SAY("x"));
  }
  wait(0);
  __rtsan_realtime_enter();
  if (!vfork()) _exit(0);
  raw(SYS_close, -1, 0, 0, 0);
  __rtsan_realtime_exit();
}
