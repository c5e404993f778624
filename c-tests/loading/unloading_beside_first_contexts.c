// One thread loads and unloads a library while others open their first contexts and report new stacks.
// Lib: -DLIB
// Reports: close
#ifdef LIB
int answer(void) { return 42; }
#else
#include <dlfcn.h>
#include <iconv.h>
#include <pthread.h>
#include <unistd.h>
#include "hooks.h"

static volatile int done;

static void *loads(void *unused) {
  while (!done) {
    dlclose(dlopen("./libunloading_beside_first_contexts.so", RTLD_NOW));
    iconv_close(iconv_open("UTF-8", "SHIFT_JIS"));
    for (int i = 0; i < 4; i++) iconv_close(iconv_open("UTF-8", "ISO-8859-1"));
  }
  return unused;
}

static void *audio(void *unused) {
  __rtsan_realtime_enter();
  close(-1);
  __rtsan_realtime_exit();
  return unused;
}

int main(void) {
  pthread_t loader, thread;
  pthread_create(&loader, 0, loads, 0);
  for (int i = 0; i < 300; i++) pthread_create(&thread, 0, audio, 0), pthread_join(thread, 0);
  done = 1;
  return pthread_join(loader, 0);
}
#endif
