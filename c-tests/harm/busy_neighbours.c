// New stacks are reported while other threads fork, and load and unload a library.
// Lib: -DLIB -O1
// Reports: usleep close
// Output: all children finished
#ifdef LIB
#include <unistd.h>
int process(void) { return close(-1) + 1; }
#else
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include "hooks.h"

static volatile int done, failures;

__attribute__((noinline)) static int descend(int depth) {
  int result = depth ? descend(depth - 1) : usleep(1);
  __asm__ volatile("" : "+r"(result));
  return result;
}

static void *forks(void *unused) {
  for (int status; !done; failures += wait(&status) < 0 || status != 0) {
    if (fork()) continue;
    alarm(20);
    __rtsan_realtime_enter();
    usleep(1);
    __rtsan_realtime_exit();
    _exit(0);
  }
  return unused;
}

static void *loads(void *unused) {
  do {
    void *library = dlopen("./libbusy_neighbours.so", RTLD_NOW);
    int (*process)(void) = (int (*)(void))dlsym(library, "process");
    __rtsan_realtime_enter();
    process();
    __rtsan_realtime_exit();
    dlclose(library);
  } while (!done);
  return unused;
}

int main(void) {
  pthread_t forker, loader;
  pthread_create(&forker, 0, forks, 0), pthread_create(&loader, 0, loads, 0);
  for (int depth = 0; depth < 100; depth++) {
    __rtsan_realtime_enter();
    descend(depth);
    __rtsan_realtime_exit();
  }
  done = 1;
  pthread_join(forker, 0), pthread_join(loader, 0);
  if (!failures) puts("all children finished");
}
#endif
