// The executable replaces operator new, exports nothing, and calls it directly.
// Flags: -O2 -fno-builtin -fsized-deallocation
// Link: -Wl,--as-needed
// Reports: operator.new
// Never: malloc
#include <cstddef>
#include "hooks.h"

alignas(16) static char arena[1 << 18];
static std::size_t used;

[[gnu::noinline]] void *operator new(std::size_t size) { return arena + (used += (size + 15) / 16 * 16) - (size + 15) / 16 * 16; }
[[gnu::noinline]] void operator delete(void *) noexcept {}
[[gnu::noinline]] void operator delete(void *, std::size_t) noexcept {}

char *volatile kept;

int main() {
  __rtsan_realtime_enter();
  kept = new char;
  __rtsan_realtime_exit();
  return kept < arena || kept >= arena + sizeof arena;
}
