// In a program at a fixed address, a pointer to a libc function is the program's own PLT entry.
// Flags: -fno-pie -no-pie
// Exactly: usleep rand
// Output: in main \S*not_position_independent.c:13\b
#include "hooks.h"
#include <stdlib.h>
#include <unistd.h>
int (*volatile wait_a_little)(useconds_t);
int (*volatile noise)(void);
int main(void) {
  wait_a_little = usleep, noise = rand;
  __rtsan_realtime_enter();
  wait_a_little(1);
  noise();
  __rtsan_realtime_exit();
}
