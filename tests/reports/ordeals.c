/* What the reading side must stand. Usage: ordeals NAME [NUMBER] */
#define _GNU_SOURCE
#include <fcntl.h>
#include <rtsan.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile int sink;

/* Each path of so many steps is a stack of its own. */
APART static void descend(int path, int steps);
APART static void left(int path, int steps) { descend(path, steps), sink = 1; }
APART static void right(int path, int steps) { descend(path, steps), sink = 2; }
APART static void descend(int path, int steps) {
  if (steps == 0) {
    sink = close(-1);
  } else {
    (path & 1 ? left : right)(path >> 1, steps - 1);
  }
  sink = 3;
}

APART static void stacks(int count) {
  int steps = getenv("STEPS") ? atoi(getenv("STEPS")) : 0;
  while (steps < 30 && 1 << steps < count) steps++;
  for (int path = 0; path < count; path++) {
    RTSAN_NONBLOCKING_SCOPE;
    descend(path, steps);
  }
}

APART static void clean(int count) {
  for (int call = 0; call < count; call++) {
    RTSAN_NONBLOCKING_SCOPE;
    sink = call;
  }
}

/* Overwrites each word of the start of the shared memory that holds `value`, or all if that is 0. */
static void scribble(uint64_t value) {
  char line[512];
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps)) {
    if (!strstr(line, "/memfd:rtsan ")) continue;
    uint64_t *words = (uint64_t *)strtoull(line, NULL, 16);
    for (int at = 16; at < 1000; at++) {
      if (!value || words[at] == value) words[at] = 0x4141414141414141;
    }
  }
}

int main(int argc, char **argv) {
  int number = argc > 2 ? atoi(argv[2]) : 1;
  if (!strcmp(argv[1], "stacks")) {
    stacks(number);
  } else if (!strcmp(argv[1], "clean")) {
    clean(number);
  } else if (!strcmp(argv[1], "scribble")) {
    clean(number), scribble(0);
  } else if (!strcmp(argv[1], "scribble-count")) {
    clean(number), scribble(number);
  } else if (!strcmp(argv[1], "killed")) {
    stacks(number), raise(SIGKILL);
  } else if (!strcmp(argv[1], "non-blocking")) {
    fcntl(STDERR_FILENO, F_SETFL, O_NONBLOCK), stacks(number);
  } else if (!strcmp(argv[1], "prompt")) {
    clean(number);
    printf("first line\nName: "), fflush(stdout);
    printf("got %c\n", getchar());
  } else if (!strcmp(argv[1], "wait")) {
    stacks(number), pause();
  } else {
    abort();
  }
  return 0;
}
