// An exception that is caught inside the context leaves it open.
// Flags: -O2
// Reports: malloc usleep
// Never: sched_yield
#include <sched.h>
#include <unistd.h>
#include "hooks.h"

[[gnu::noinline]] void check(int frames) {
  if (frames > 0) throw frames;
}

[[gnu::noinline]] void render(int frames) {
  __rtsan_realtime_enter();
  try {
    check(frames);
  } catch (int) {
  }
  usleep(1);
  __rtsan_realtime_exit();
}

int main(int argc, char **) {
  render(argc);
  return sched_yield();
}
