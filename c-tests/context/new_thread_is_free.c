// A thread started in a context is not in one.
// Exactly: pthread_create
#include "hooks.h"
#include <pthread.h>
#include <unistd.h>
static void *worker(void *unused) { return usleep(1), unused; }
int main(void) {
  pthread_t thread;
  __rtsan_realtime_enter();
  pthread_create(&thread, NULL, worker, NULL);
  __rtsan_realtime_exit();
  return pthread_join(thread, NULL);
}
