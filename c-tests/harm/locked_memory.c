// Real-time programs lock all their memory, which reads in every page that we have mapped.
// Processor: x86_64
// Exactly: usleep
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include "hooks.h"

int main(void) {
  // Without the right to lock that much, the program is checked all the same.
  mlockall(MCL_CURRENT | MCL_FUTURE);
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  long pages, resident;
  return fscanf(fopen("/proc/self/statm", "r"), "%ld %ld", &pages, &resident) != 2 || resident * 4096 > 32 << 20;
}
