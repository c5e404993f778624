/* One context with three callers. */
#include <rtsan.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;

__attribute__((noinline)) void render(int block) {
#ifndef UNMARKED
  RTSAN_NONBLOCKING_SCOPE;
#endif
  if (block % 2 == 0) usleep(1);
  kept = malloc(1);
}

int main(void) {
  for (int block = 0; block < 10; block++) {
    render(block);
    render(block);
    render(block);
  }
}
