// A library has its own operator new, and is linked to call it directly.
// Lib: -DLIB -O2 -fno-builtin -Wl,-Bsymbolic
// Link: -L. -llibrary_binds_to_itself -Wl,-rpath,$ORIGIN
// Reports: operator.new
// Never: malloc
#include <cstddef>
#ifdef LIB
alignas(16) static char arena[1 << 18];
static std::size_t used;

[[gnu::noinline]] void *operator new(std::size_t size) { return arena + (used += (size + 15) / 16 * 16); }

char *volatile kept;
void render() { kept = new char; }
#else
#include "hooks.h"
void render();
int main() {
  __rtsan_realtime_enter();
  render();
  __rtsan_realtime_exit();
}
#endif
