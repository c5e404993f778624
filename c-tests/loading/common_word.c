// A library's own variable or function may share a name with a libc function.
// Lib: -DLIB
// Link: -L. -lcommon_word -Wl,-rpath,$ORIGIN
#ifdef LIB
int sync, error, random, pause, link;
int re_match(void) { return 0; }
int count(void) { return re_match() + ++sync + ++error + ++random + ++pause + ++link; }
#else
#include "hooks.h"
int count(void);
int main(void) {
  __rtsan_realtime_enter();
  int total = count();
  __rtsan_realtime_exit();
  return total != 5;
}
#endif
