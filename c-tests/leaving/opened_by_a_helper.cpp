// A helper opens the context and returns. Its frame is gone, but no exception or jump left it, even
// though the frames that throw and jump lie just where the helper's did.
// Flags: -O2
// Reports: usleep sched_yield
#include <csetjmp>
#include <sched.h>
#include <unistd.h>
#include "hooks.h"

static std::jmp_buf recover;

[[gnu::noinline]] void begin() {
  __rtsan_realtime_enter();
  asm volatile("");
}
[[gnu::noinline]] void check(int frames) {
  if (frames > 0) throw frames;
}
[[gnu::noinline]] void fail(int frames) {
  if (frames > 0) std::longjmp(recover, 1);
}

int main(int argc, char **) {
  static int frames = argc;
  begin();
  try {
    check(frames);
  } catch (int) {
  }
  usleep(1);
  if (!setjmp(recover)) fail(frames);
  sched_yield();
  __rtsan_realtime_exit();
}
