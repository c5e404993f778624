// glibc holds the values of 32 keys without allocating, and the program has them all.
#include <pthread.h>
#include "hooks.h"

static pthread_key_t keys[32];

static void *audio(void *value) {
  __rtsan_realtime_enter();
  for (int key = 0; key < 32; key++) pthread_setspecific(keys[key], value);
  __rtsan_realtime_exit();
  return pthread_getspecific(keys[31]);
}

int main(void) {
  pthread_t thread;
  void *result;
  for (int key = 0; key < 32; key++) pthread_key_create(&keys[key], 0);
  return pthread_create(&thread, 0, audio, keys) || pthread_join(thread, &result) || result != keys;
}
