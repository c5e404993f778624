// Allocates in a context, and asks the allocator named by OWNER whether the memory is its own.
#include <cstdio>
#include <cstdlib>

extern "C" {
void __rtsan_realtime_enter(), __rtsan_realtime_exit();
#if defined(jemalloc)
int mallctl(const char *, void *, size_t *, void *, size_t);
void *mallocx(size_t, int);
static void *native() { return mallocx(8, 0); }
static bool owns(void *block) {
  unsigned arena;
  size_t size = sizeof arena;
  return mallctl("arenas.lookup", &arena, &size, &block, sizeof block) == 0;
}
#elif defined(tcmalloc)
int MallocExtension_GetOwnership(const void *);
void *tc_malloc(size_t);
static void *native() { return tc_malloc(8); }
static bool owns(void *block) { return MallocExtension_GetOwnership(block) == 1; }
#else
bool mi_is_in_heap_region(const void *);
void *mi_malloc(size_t);
static void *native() { return mi_malloc(8); }
static bool owns(void *block) { return mi_is_in_heap_region(block); }
#endif
}

int main() {
  void *volatile blocks[3];
  // The second round takes the allocator's fast path, which makes no call of its own.
  for (volatile int round = 0; round < 2; round = round + 1) {
    if (round) __rtsan_realtime_enter();
    blocks[0] = std::malloc(8);
    blocks[1] = new long;
    blocks[2] = native();
    if (round) __rtsan_realtime_exit();
  }
  std::printf("owned %d %d %d\n", owns(blocks[0]), owns(blocks[1]), owns(blocks[2]));
  __rtsan_realtime_enter();
  std::free(blocks[0]);
  delete static_cast<long *>(blocks[1]);
  __rtsan_realtime_exit();
}
