// A call may have far more arguments on the stack than any copy of them would allow for.
// Exactly: printf
// Output: (0123456789){64}\n
#include "hooks.h"
#include <stdio.h>
#define TIMES_4(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
#define JOINED_4(text) text text text text
int main(void) {
  __rtsan_realtime_enter();
  printf(JOINED_4(JOINED_4(JOINED_4("%d%d%d%d%d%d%d%d%d%d"))) "\n",
         TIMES_4(TIMES_4(TIMES_4(0, 1, 2, 3, 4, 5, 6, 7, 8, 9))));
  __rtsan_realtime_exit();
}
