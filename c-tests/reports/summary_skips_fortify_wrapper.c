// A hardened build calls libc through an inline function in a header, which is not the user's line.
// Flags: -O2 -D_FORTIFY_SOURCE=2
// Exactly: printf
// Output: SUMMARY: RealtimeSanitizer: unsafe-library-call \S*summary_skips_fortify_wrapper.c:9(:\d+)? in main\n
#include "hooks.h"
#include <stdio.h>
int main(int argc, char **argv) {
  __rtsan_realtime_enter();
  printf("%s %d\n", argv[0], argc);
  __rtsan_realtime_exit();
}
