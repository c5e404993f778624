// pthread_once never blocks, unless another thread is in it. Then glibc waits by a raw futex call.
// Processor: x86_64
// Exactly: futex
// Output: #0 [^\n]*(pthread_once|libc\.so\.6).*in main
#include <pthread.h>
#include <unistd.h>
#include "hooks.h"

static pthread_once_t once = PTHREAD_ONCE_INIT;
static volatile int inside, waiting;
static void slow(void) {
  for (inside = 1; !waiting;) usleep(1000);
  usleep(500000);
}
static void *first(void *unused) { return pthread_once(&once, slow), unused; }

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, first, 0);
  while (!inside) usleep(100);
  __rtsan_realtime_enter();
  waiting = 1;
  pthread_once(&once, slow);
  __rtsan_realtime_exit();
  return pthread_join(thread, 0);
}
