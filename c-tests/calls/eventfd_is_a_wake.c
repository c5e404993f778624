// Writing to an eventfd only wakes, by either function; writing the same bytes to a pipe is I/O.
// Options: allow=wake
// Exactly: write
// Output: in main \S*eventfd_is_a_wake.c:17\b
#include "hooks.h"
#include <sys/eventfd.h>
#include <unistd.h>
int main(void) {
  int event = eventfd(0, 0), ends[2];
  eventfd_t one = 1;
  if (pipe(ends)) return 1;

  __rtsan_realtime_enter();
  eventfd_write(event, 1);
  ssize_t written = write(event, &one, sizeof one);

  written += write(ends[1], &one, sizeof one);
  __rtsan_realtime_exit();
  return written != 2 * sizeof one;
}
