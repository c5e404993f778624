// The static library catches the program's calls, versioned ones too, and a shared library's.
// Lib: -DLIB
// Link: -L. -lstatic_library -Wl,-rpath,$ORIGIN
// Runtime: static
// Exactly: usleep pthread_cond_signal stat sched_yield pthread_cond_broadcast
#include <pthread.h>
#ifdef LIB
#include <sched.h>
void notify(pthread_cond_t *changed) { sched_yield(), pthread_cond_broadcast(changed); }
#else
#include "hooks.h"
#include <sys/stat.h>
#include <unistd.h>
void notify(pthread_cond_t *);
int main(void) {
  pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
  struct stat status;
  __rtsan_realtime_enter();
  usleep(1);
  pthread_cond_signal(&changed);
  stat(".", &status);
  notify(&changed);
  __rtsan_realtime_exit();
}
#endif
