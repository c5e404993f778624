// Language bindings fetch functions from libc's own handle, and wrappers from RTLD_NEXT.
// Exactly: malloc usleep
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include "hooks.h"

int main(void) {
  void *(*allocate)(size_t) = (void *(*)(size_t))dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc");
  int (*nap)(unsigned) = (int (*)(unsigned))dlsym(RTLD_NEXT, "usleep");
  __rtsan_realtime_enter();
  int failed = !allocate(1) || nap(1);
  __rtsan_realtime_exit();
  return failed;
}
