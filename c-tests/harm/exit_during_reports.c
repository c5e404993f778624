// The program exits while another thread is reporting one new stack after another.
// Reports: close
// Status: 7
#include <pthread.h>
#include <unistd.h>
#include "hooks.h"

static volatile int depth;

__attribute__((noinline)) static int descend(int left) {
  int result = left ? descend(left - 1) : close(-1);
  __asm__ volatile("" : "+r"(result));
  return result;
}

static void *audio(void *unused) {
  for (__rtsan_realtime_enter();; depth++) descend(depth % 200);
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, audio, 0);
  while (depth < 5) usleep(100);
  return 7;
}
