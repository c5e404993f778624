// TBB's containers allocate through its own functions.
// Compiler: clang
// Processor: x86_64
// Link: -ltbb -ltbbmalloc
// Reports: .*alloc.*
#include <tbb/concurrent_queue.h>
#include <tbb/scalable_allocator.h>
#include "hooks.h"

void *volatile kept;
int main() {
  tbb::concurrent_queue<int> queue;
  queue.push(0);
  __rtsan_realtime_enter();
  for (int i = 0; i < 200; i++) queue.push(i);
  kept = scalable_malloc(64);
  __rtsan_realtime_exit();
}
