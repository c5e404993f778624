/* Two violations, for a program or a plugin. */
#include <stdlib.h>
#include <unistd.h>

void __rtsan_realtime_enter(void);
void __rtsan_realtime_exit(void);

static void *volatile block;

void render(void) {
  __rtsan_realtime_enter();
  block = malloc(100);
  usleep(1);
  __rtsan_realtime_exit();
  free(block);
}
