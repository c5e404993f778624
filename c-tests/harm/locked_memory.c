// An ordinary user locks all memory under the default limit of 8 MiB, and still gets a whole report.
// Processor: x86_64
// Runtime: shared
// Exactly: usleep
// Output: in main .*locked_memory.c:\d+.*locked
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include "hooks.h"

static char samples[4 << 20];

int main(void) {
  struct rlimit limit = {8 << 20, 8 << 20};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) || (!getuid() && setuid(65534))) return 2;
  if (mlockall(MCL_CURRENT | MCL_FUTURE)) return perror("mlockall"), 1;
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  // The kernel refuses to discard a page that is locked.
  char *page = (char *)((size_t)(samples + sizeof samples / 2) & -4096);
  if (madvise(page, 4096, MADV_DONTNEED)) puts("locked");
}
