// Signed return addresses are unwound, by us and by exceptions, and a library whose indirect
// branches are guarded can be patched.
// Processor: aarch64
// Lib: -DLIB -mbranch-protection=standard -nostartfiles
// Flags: -mbranch-protection=standard
// Options: realtime=^rt_
// Exactly: usleep
// Output: #1 \S+ in rt_naps [^\n]*\n +#2 \S+ in enter[^\n]*\n +#3 \S+ in main .*3 caught
#ifdef LIB
#include <unistd.h>
extern "C" int rt_leaf(int x) { return x + 1; }
extern "C" int rt_naps(void (*then)()) {
  int result = usleep(0);
  then();
  return result;
}
#else
#include <dlfcn.h>
#include <cstdio>
#include "hooks.h"

static void fail() {
  __rtsan_disable();
  throw 1;
}

[[gnu::noinline]] int enter(void *library) {
  return reinterpret_cast<int (*)(void (*)())>(dlsym(library, "rt_naps"))(fail) + 1;
}

int main() {
  void *library = dlopen("./libbranch_protection.so", RTLD_NOW);
  std::printf("%d ", reinterpret_cast<int (*)(int)>(dlsym(library, "rt_leaf"))(2));
  try {
    enter(library);
  } catch (int) {
    std::puts("caught");
  }
}
#endif
