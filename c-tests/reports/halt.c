// Halting ends the program before the call is made.
// Options: halt_on_error=true
// Exactly: write
// Lacks: WENT ON
// Status: 43
#include "hooks.h"
#include <unistd.h>
static const char text[] = {'W', 'E', 'N', 'T', ' ', 'O', 'N'};
int main(void) {
  __rtsan_realtime_enter();
  ssize_t written = write(STDOUT_FILENO, text, sizeof text);
  usleep(1);
  __rtsan_realtime_exit();
  return written < 0;
}
