// A program's own function may happen to have the name of one of an allocator's.
#include "hooks.h"

static volatile int frames[3];

__attribute__((noinline)) void tc_new(int frame) { frames[0] = frames[1] = frames[2] = frame; }
__attribute__((noinline)) void mi_collect(int frame) { frames[0] = frames[1] = frames[2] = -frame; }

int main(int count, char **arguments __attribute__((unused))) {
  __rtsan_realtime_enter();
  tc_new(count), mi_collect(count);
  __rtsan_realtime_exit();
}
