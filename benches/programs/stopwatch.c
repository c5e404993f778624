// stopwatch COMMAND...: prints the nanoseconds from its start to its end, and takes its status.
#include "bench.h"
#include <spawn.h>
#include <sys/wait.h>

int main(int argc, char **argv) {
  pid_t child;
  int status;
  double start = clock_ns(CLOCK_MONOTONIC);
  CHECK(argc > 1 && posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ) == 0);
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
  print_figure(clock_ns(CLOCK_MONOTONIC) - start);
  return WEXITSTATUS(status);
}
