// A stack of 10,000 frames keeps its innermost 256.
// Exactly: usleep
// Output: #255 \S+ in descend
// Lacks: #256
#include <unistd.h>
#include "hooks.h"

__attribute__((noinline)) static int descend(int depth) {
  int result = depth ? descend(depth - 1) : usleep(1);
  __asm__ volatile("" : "+r"(result));
  return result;
}

int main(void) {
  __rtsan_realtime_enter();
  descend(10000);
  __rtsan_realtime_exit();
}
