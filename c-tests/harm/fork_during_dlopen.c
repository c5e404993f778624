// A child can list its libraries, though another thread was closing one at the fork.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
#include "hooks.h"

static volatile int done;

// Nothing is loaded or unloaded, so glibc itself never takes the lock of the list.
static void *reopen(void *unused) {
  while (!done) dlclose(dlopen("libc.so.6", RTLD_LAZY));
  return unused;
}

static int found(struct dl_phdr_info *module, size_t size, void *unused) { return module && size && !unused; }

int main(void) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  pthread_t thread;
  pthread_create(&thread, 0, reopen, 0);
  int status = 0;
  for (int child = 0; child < 100 && !status; child++) {
    if (!fork()) alarm(5), _exit(!dl_iterate_phdr(found, 0));
    wait(&status);
  }
  done = 1;
  pthread_join(thread, 0);
  return status != 0;
}
