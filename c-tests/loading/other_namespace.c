// We cannot see into a namespace of dlmopen, and say so.
// Lib: -DLIB -O1
// Output: libother_namespace.so is not checked: dlmopen
#define _GNU_SOURCE
#ifdef LIB
int process(void) { return 0; }
#else
#include <dlfcn.h>
#include "hooks.h"
int main(void) {
  int (*process)(void) = (int (*)(void))dlsym(dlmopen(LM_ID_NEWLM, "./libother_namespace.so", RTLD_NOW), "process");
  __rtsan_realtime_enter();
  int result = process();
  __rtsan_realtime_exit();
  return result;
}
#endif
