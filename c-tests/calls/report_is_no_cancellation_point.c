// A pending cancellation waits for the program's own cancellation point, whatever a report does.
// Exactly: pthread_mutex_lock
// Output: reached 1, cancelled 1
#include "hooks.h"
#include <pthread.h>
#include <stdio.h>
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int reached;
static void *audio(void *unused) {
  pthread_cancel(pthread_self());
  __rtsan_realtime_enter();
  pthread_mutex_lock(&mutex);
  __rtsan_realtime_exit();
  reached = 1;
  pthread_testcancel();
  return unused;
}
int main(void) {
  pthread_t thread;
  void *result;
  pthread_create(&thread, NULL, audio, NULL);
  pthread_join(thread, &result);
  printf("reached %d, cancelled %d\n", reached, result == PTHREAD_CANCELED);
}
