// A library's variable may have the name of any function that we export.
// Lib: -DLIB -fno-builtin
// Flags: -fno-builtin
// Link: -L. -lvariable_with_our_name -Wl,-rpath,$ORIGIN -Wl,--allow-shlib-undefined
// Runtime: plugin
#ifdef LIB
#include "hooks.h"
int shutdown = 1, usleep[2] = {2, 3}, poll = 4, *second = &usleep[1];
int count(void) {
  __rtsan_realtime_enter();
  int total = ++shutdown + ++*second + ++poll;
  __rtsan_realtime_exit();
  return total;
}
#else
extern int poll;
int count(void);
int main(void) { return count() != 11 || poll != 5; }
#endif
