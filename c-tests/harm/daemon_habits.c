// The program closes every descriptor, clears its environment and changes folder. Its own file takes
// the number of stderr, and no report may land in it.
// Only: rtsan-run
// Exactly: usleep
// Output: in main \S*daemon_habits.c:\d+
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include "hooks.h"

int main(void) {
  for (int descriptor = 0; descriptor < 1024; descriptor++) close(descriptor);
  clearenv();
  if (chdir("/")) return 1;
  for (int descriptor = 0; descriptor < 8; descriptor++) {
    if (memfd_create("data", 0) != descriptor) return 2;
  }
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  for (int descriptor = 0; descriptor < 8; descriptor++) {
    if (lseek(descriptor, 0, SEEK_END) != 0) return 3;
  }
  return dup(0) != 8;
}
