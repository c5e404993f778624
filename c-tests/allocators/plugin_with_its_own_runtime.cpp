// A plugin has its own malloc, operator new and C++ runtime. Reloading it maps nothing more.
// Processor: x86_64
// Lib: -DLIB -O2 -fno-builtin -Wl,-Bsymbolic -static-libstdc++ -Wl,--exclude-libs,none
// Link: -ldl
// Reports: operator.new malloc
#include <cstddef>
#ifdef LIB
alignas(16) static char arena[1 << 20];
static volatile std::size_t used;

[[gnu::always_inline]] inline void *take(std::size_t size) { return arena + (used = used + (size + 15) / 16 * 16); }
extern "C" [[gnu::noinline]] void *malloc(std::size_t size) { return take(size + 16); }
[[gnu::noinline]] void *operator new(std::size_t size) { return take(size); }

void *volatile kept;
extern "C" void render(bool fails) {
  kept = new char, kept = malloc(1);
  if (fails) throw 1;
}
#else
#include <cstdio>
#include <dlfcn.h>
#include "hooks.h"

static long pages_after_loads(int loads) {
  while (loads--) {
    void *plugin = dlopen("./libplugin_with_its_own_runtime.so", RTLD_NOW);
    auto render = reinterpret_cast<void (*)(bool)>(dlsym(plugin, "render"));
    __rtsan_realtime_enter();
    render(false);
    __rtsan_realtime_exit();
    dlclose(plugin);
  }
  long pages = 0;
  std::FILE *file = std::fopen("/proc/self/statm", "r");
  return std::fscanf(file, "%ld", &pages) == 1 ? pages : -1;
}

int main() {
  long warm = pages_after_loads(20);
  return pages_after_loads(500) - warm > 250;
}
#endif
