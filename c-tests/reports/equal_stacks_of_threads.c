// Threads that run the same code share one report, and no count is lost.
// Options: print_stats_on_exit=true
// Exactly: getrandom
// Output: Total error count: 8000\n\s*Unique error count: 1\n
#include "hooks.h"
#include <pthread.h>
#include <sys/random.h>
static pthread_barrier_t start;
static void *audio(void *unused) {
  char noise;
  pthread_barrier_wait(&start);
  for (volatile int block = 0; block < 1000; block++) {
    __rtsan_realtime_enter();
    volatile ssize_t got = getrandom(&noise, 1, 0);
    (void)got;
    __rtsan_realtime_exit();
  }
  return unused;
}
int main(void) {
  pthread_t threads[8];
  pthread_barrier_init(&start, NULL, 8);
  for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, audio, NULL);
  for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
}
