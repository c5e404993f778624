// One thread's context does not reach another thread.
#include "hooks.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
static atomic_int entered, slept;
static void *worker(void *unused) {
  while (!entered) usleep(100);
  usleep(1);
  slept = 1;
  return unused;
}
int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  __rtsan_realtime_enter();
  entered = 1;
  while (!slept) continue;
  __rtsan_realtime_exit();
  return pthread_join(thread, NULL);
}
