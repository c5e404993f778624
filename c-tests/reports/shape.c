// A report has LLVM's shape, with the interceptor as its first frame.
// Exactly: malloc
// Output: ==\d+==ERROR: RealtimeSanitizer: unsafe-library-call\nIntercepted call to real-time unsafe function `malloc` in real-time context!\n    #0 0x[0-9a-f]+ in malloc [^\n]+\n    #1 0x[0-9a-f]+ in render \S*shape.c:9(:\d+)?\n    #2 0x[0-9a-f]+ in main \S*shape.c:13(:\d+)?\n
// Output: \nSUMMARY: RealtimeSanitizer: unsafe-library-call \S*shape.c:9(:\d+)? in render\n
#include "hooks.h"
#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void render(void) {
  kept = malloc(8);
}
int main(void) {
  __rtsan_realtime_enter();
  render();
  __rtsan_realtime_exit();
}
