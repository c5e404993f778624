/* Another preloaded tool, which looks the real functions up late and counts the calls. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int sleeps, blocks;

int usleep(useconds_t time) {
  sleeps++;
  return ((int (*)(useconds_t))dlsym(RTLD_NEXT, "usleep"))(time);
}

void *malloc(size_t size) {
  static void *(*next)(size_t);
  if (!next) next = dlsym(RTLD_NEXT, "malloc");
  blocks += size == 100;
  return next(size);
}

void *dlopen(const char *path, int flags) {
  return ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(path, flags);
}

__attribute__((destructor)) static void tell(void) {
  if (sleeps) printf("saw %d sleeps and %d blocks\n", sleeps, blocks);
}
