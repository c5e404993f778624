// A child can open a context, though another thread was opening the process's first at the fork.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
#include "hooks.h"

static volatile int ready, go;

static void *audio(void *unused) {
  for (ready = 1; !go;) {}
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  return unused;
}

static int race(int delay) {
  pthread_t thread;
  pthread_create(&thread, 0, audio, 0);
  while (!ready) {}
  go = 1;
  for (volatile int spin = 0; spin < delay; spin++) {}
  if (!fork()) audio(0), _exit(0);
  int status;
  wait(&status), pthread_join(thread, 0);
  return status != 0;
}

int main(void) {
  int status = 0;
  for (int delay = 0; delay < 200000 && !status; delay += 4000) {
    if (!fork()) _exit(race(delay));
    wait(&status);
  }
  return status != 0;
}
