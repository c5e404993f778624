// An exception leaves the inner of two contexts. The outer one lasts until its own exit.
// Reports: malloc usleep
// Never: sched_yield
// Lacks: unbalanced
#include <sched.h>
#include <unistd.h>

[[gnu::noinline]] void voice(int frames) [[clang::nonblocking]] {
  if (frames > 0) throw frames;
}

[[gnu::noinline]] void render(int frames, bool nap) [[clang::nonblocking]] {
  try {
    voice(frames);
  } catch (int) {
  }
  if (nap) usleep(1);
}

int main(int argc, char **) {
  render(argc, false);
  sched_yield();
  render(argc, true);
  return sched_yield();
}
