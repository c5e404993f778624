// Arguments in integer registers, in vector registers and on the stack all outlive a report.
// Exactly: printf
// Output: (1 2 3 4 5 6 7 8 9 10 0.5 1.5 2.5 3.5 4.5 5.5 6.5 7.5 8.5 9.5 10.25 end\n){3}
#include "hooks.h"
#include <stdio.h>
int main(void) {
  for (volatile int block = 0; block < 3; block++) {
    if (block) __rtsan_realtime_enter();
    printf("%d %d %d %d %d %d %d %d %d %ld %g %g %g %g %g %g %g %g %g %g %Lg %s\n", 1, 2, 3, 4, 5, 6,
           7, 8, 9, 10L, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5, 8.5, 9.5, 10.25L, "end");
    if (block) __rtsan_realtime_exit();
  }
}
