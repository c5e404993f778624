// glibc interrupts a context to have it follow another thread's setuid, which is not its doing.
#include <pthread.h>
#include <unistd.h>
#include "hooks.h"

static volatile int playing, done;

static void *audio(void *unused) {
  __rtsan_realtime_enter();
  for (playing = 1; !done;) {}
  __rtsan_realtime_exit();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, audio, 0);
  while (!playing) usleep(100);
  int failed = setgid(getgid()) || setuid(getuid());
  done = 1;
  pthread_join(thread, 0);
  return failed;
}
