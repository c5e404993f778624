// Findings survive exec, and a child is checked even if it is given no environment, by any road.
// It sees none of ours in its own.
// Only: rtsan-run
// Processor: x86_64
// Exactly: usleep sched_yield
// Output: reached the end
#define _GNU_SOURCE
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include "hooks.h"

int main(int argc, char **argv) {
  char *self = argv[0], *one[] = {"ONLY=1", 0}, stage = argc > 1 ? argv[1][0] : '0';
  if (stage > '0' && !(environ[0] && !strcmp(environ[0], one[0]) && !environ[1])) return 1;
  __rtsan_realtime_enter();
  if (stage == '0') usleep(1);
  if (stage == '5') sched_yield();
  __rtsan_realtime_exit();

  pid_t child;
  int status;
  switch (stage) {
    case '0': return execve(self, (char *[]){self, "1", 0}, one);
    case '1': return execle(self, self, "2", "a", "b", "c", "d", "e", "f", (char *)0, one);
    case '2': return execlp(self, self, "3", (char *)0);
    case '3': return execv(self, (char *[]){self, "4", 0});
    case '4': return posix_spawn(&child, self, 0, 0, (char *[]){self, "5", 0}, one) || wait(&status) < 0 || status;
    default: puts("reached the end");
  }
}
