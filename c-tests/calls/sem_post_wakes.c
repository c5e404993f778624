// Posting a semaphore is the right way to wake a worker, even when that takes a system call.
#include "hooks.h"
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
static sem_t work;
static void *worker(void *unused) { return sem_wait(&work), unused; }
int main(void) {
  pthread_t thread;
  sem_init(&work, 0, 0);
  pthread_create(&thread, NULL, worker, NULL);
  usleep(50000); // so that the worker is most likely asleep
  __rtsan_realtime_enter();
  sem_post(&work);
  __rtsan_realtime_exit();
  return pthread_join(thread, NULL);
}
