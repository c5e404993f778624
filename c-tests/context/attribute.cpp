// Clang's attributes alone drive the checking, in functions, methods and lambdas.
// Exactly: usleep sched_yield load_sample()
// Output: blocking-call\nCall to blocking function `load_sample\(\)` in real-time context!
#include <sched.h>
#include <unistd.h>
volatile int loaded;
void load_sample() [[clang::blocking]] { loaded = 1; }
struct Voice {
  void render() noexcept [[clang::nonblocking]] { usleep(1); }
};
void process() noexcept [[clang::nonblocking]] { load_sample(); }
int main() {
  load_sample();
  Voice().render();
  []() noexcept [[clang::nonblocking]] { sched_yield(); }();
  process();
  sleep(0);
}
