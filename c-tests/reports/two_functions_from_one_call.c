// One call through a pointer that reaches two functions has two causes.
// Exactly: sleep usleep
#include "hooks.h"
#include <unistd.h>
int main(void) {
  void *volatile waits[] = {sleep, usleep};
  __rtsan_realtime_enter();
  for (volatile int i = 0; i < 2; i++) ((int (*)(unsigned))waits[i])(0);
  __rtsan_realtime_exit();
}
