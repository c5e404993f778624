// Before glibc 2.34, a libpthread that is named before the runtime defines these ahead of it.
// Flags: -Wl,--no-as-needed -lpthread
// Exactly: pthread_mutex_lock pthread_mutex_unlock close
#include <pthread.h>
#include <unistd.h>
#include "hooks.h"

int main(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  __rtsan_realtime_enter();
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  close(-1);
  __rtsan_realtime_exit();
}
