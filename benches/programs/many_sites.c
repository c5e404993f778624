// A callback that reaches every function of units.h, ten frames down.
#include "bench.h"
#include <rtsan.h>

static void (*units[1000])(void);
static int unit_count;

#define UNIT(number)                                                                                \
  static void unit##number(void);                                                                   \
  __attribute__((constructor)) static void add##number(void) { units[unit_count++] = unit##number; } \
  static void unit##number(void)
#include "units.h"

NOINLINE static void render(int depth) {
  if (depth > 0) render(depth - 1);
  else for (int unit = 0; unit < unit_count; unit++) units[unit]();
  KEEP(0);
}

int main(void) {
  RTSAN_NONBLOCKING_SCOPE;
  render(10);
}
