// A thread cancelled in a reported call unwinds through it, and runs its destructors.
// Exactly: sem_wait
// Output: cleaned up\ncancelled
#include "hooks.h"
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
static sem_t started, never;
struct Context {
  Context() { __rtsan_realtime_enter(); }
  ~Context() {
    __rtsan_realtime_exit();
    puts("cleaned up");
  }
};
static void *audio(void *unused) {
  Context context;
  sem_post(&started);
  sem_wait(&never);
  return unused;
}
int main() {
  sem_init(&started, 0, 0), sem_init(&never, 0, 0);
  pthread_t thread;
  void *result;
  pthread_create(&thread, nullptr, audio, nullptr);
  sem_wait(&started);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  puts(result == PTHREAD_CANCELED ? "cancelled" : "returned");
}
