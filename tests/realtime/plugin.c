// A library whose real-time function is not exported.
#include <unistd.h>

__attribute__((noinline)) static void rt_hidden(void) { __asm__ volatile("" : : "r"(usleep(1))); }

void process(void) {
  rt_hidden();
  usleep(1);
}
