// A whole thread forks by a raw system call. Its first call in the child, where it has a new id,
// recurs in its cycles there, and is reported before the child ends.
// Processor: x86_64
// Options: realtime_thread=audio
// Reports: malloc
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include "raw.h"

int main(void) {
  pthread_setname_np(pthread_self(), "audio");
  if (raw(SYS_clone, SIGCHLD, 0, 0, 0) != 0) return wait(NULL) < 0;
  for (volatile int cycle = 0; cycle < 20; cycle++) {
    void *volatile memory = malloc(1);
    (void)memory;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &now, NULL);
  }
  raw(SYS_exit_group, 0, 0, 0, 0);
}
