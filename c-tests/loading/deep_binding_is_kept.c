// A deeply bound plugin, bound lazily, is checked and still prefers its own symbols to the host's.
// Lib: -DLIB -O1 -Wl,-z,lazy
// Link: -rdynamic
// Exactly: pthread_mutex_lock
#define _GNU_SOURCE
#include <pthread.h>
#ifdef LIB
__attribute__((noinline, weak)) int whose(void) { return 0; }
int process(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  return pthread_mutex_lock(&mutex) + whose();
}
#else
#include <dlfcn.h>
#include "hooks.h"
int whose(void) { return 1; }
int main(void) {
  int (*process)(void) = (int (*)(void))dlsym(dlopen("./libdeep_binding_is_kept.so", RTLD_LAZY | RTLD_DEEPBIND), "process");
  __rtsan_realtime_enter();
  int result = process();
  __rtsan_realtime_exit();
  return result;
}
#endif
