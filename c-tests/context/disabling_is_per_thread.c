// One thread's disabling does not reach another thread, even one that it starts.
// Exactly: usleep
#include "hooks.h"
#include <pthread.h>
#include <unistd.h>
static void *audio(void *unused) {
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  return unused;
}
int main(void) {
  pthread_t thread;
  __rtsan_disable();
  pthread_create(&thread, NULL, audio, NULL);
  pthread_join(thread, NULL);
  __rtsan_enable();
}
