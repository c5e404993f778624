// A program that is too large for its limit by itself still hears so from mlockall.
// Processor: x86_64
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#include "hooks.h"

char samples[9 << 20];

int main(void) {
  struct rlimit limit = {8 << 20, 8 << 20};
  if (setrlimit(RLIMIT_MEMLOCK, &limit) || (!getuid() && setuid(65534))) return 2;
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  return mlockall(MCL_CURRENT) != -1 || errno != ENOMEM;
}
