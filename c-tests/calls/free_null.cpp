// Freeing nothing is no violation; freeing something is.
// Flags: -fno-builtin
// Exactly: free
#include "hooks.h"
#include <stdlib.h>
int *volatile nothing;
int main() {
  void *volatile something = malloc(8);
  __rtsan_realtime_enter();
  free(nothing);
  ::operator delete(nothing);
  ::operator delete[](nothing);
  free(something);
  __rtsan_realtime_exit();
}
