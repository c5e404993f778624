// stopwatch wall|cpu|memory COMMAND...: prints its nanoseconds by that clock, or its peak of resident
// bytes, and takes its status.
#include "bench.h"
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>

int main(int argc, char **argv) {
  pid_t child;
  int status;
  struct rusage used;
  double start = clock_ns(CLOCK_MONOTONIC);
  CHECK(argc > 2 && posix_spawnp(&child, argv[2], NULL, NULL, argv + 2, environ) == 0);
  CHECK(wait4(child, &status, 0, &used) == child && WIFEXITED(status));
  double cpu = (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1e9 + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) * 1e3;
  double wall = clock_ns(CLOCK_MONOTONIC) - start;
  print_figure(IS(argv[1], "cpu") ? cpu : IS(argv[1], "memory") ? used.ru_maxrss * 1024.0 : wall);
  return WEXITSTATUS(status);
}
