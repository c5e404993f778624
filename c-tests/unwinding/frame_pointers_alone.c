// The stack goes through a library that has frame pointers but no unwind data, and on beyond it.
// Lib: -DLIB -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables -fno-omit-frame-pointer
// Flags: -fno-omit-frame-pointer
// Link: -L. -lframe_pointers_alone -Wl,-rpath,$ORIGIN
// Exactly: usleep
// Output: #1 \S+ in bare [^\n]*\n +#2 \S+ in render [^\n]*\n +#3 \S+ in main [^\n]*\n +#4
#ifdef LIB
#include <unistd.h>
int bare(void) {
  volatile int locals[40] = {0};
  return usleep(locals[7]) + locals[9];
}
#else
#include "hooks.h"
int bare(void);

__attribute__((noinline)) int render(void) {
  volatile int locals[20] = {0};
  return bare() + locals[3];
}

int main(void) {
  __rtsan_realtime_enter();
  int result = render();
  __rtsan_realtime_exit();
  return result;
}
#endif
