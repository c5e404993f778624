// Another thread holds the loader's lock at a fork, so the child can never take it.
// Link: -ldl
// Exactly: close
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>
#include "hooks.h"

static volatile int is_held, has_forked;

static int hold(struct dl_phdr_info *module, size_t size, void *unused) {
  for (is_held = 1; !has_forked;) usleep(1000);
  return module && size && !unused;
}

static void *iterate(void *unused) { return dl_iterate_phdr(hold, unused), unused; }

int main(void) {
  pthread_t thread;
  int status;
  void *library = dlopen("libm.so.6", RTLD_NOW);
  pthread_create(&thread, 0, iterate, 0);
  while (!is_held) usleep(100);
  if (!fork()) {
    int is_found = dlsym(library, "cos") != 0;
    __rtsan_realtime_enter();
    close(-1);
    __rtsan_realtime_exit();
    _exit(!is_found);
  }
  has_forked = 1;
  return wait(&status) < 0 || status || pthread_join(thread, 0);
}
