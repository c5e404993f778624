// Threads of the parent allocate in their set-up, which is no violation. A thread of a forked child
// then makes the same call in its cycles, and that is reported.
// Options: realtime_thread=audio
// Exactly: malloc
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int cycles;

static void *audio(void *unused) {
  pthread_setname_np(pthread_self(), "audio");
  for (volatile int cycle = 0;; cycle++) {
    void *volatile memory = malloc(1);
    (void)memory;
    if (cycle == cycles) return unused;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &now, NULL);
  }
}

static void run_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, audio, NULL);
  pthread_join(thread, NULL);
}

int main(void) {
  run_thread();
  run_thread();
  if (fork() == 0) {
    cycles = 20;
    run_thread();
  } else {
    wait(NULL);
  }
}
