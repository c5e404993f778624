// From glibc 2.38 on, these headers turn fscanf into __isoc23_fscanf.
// Exactly: fscanf
// Output: read 42
#define _GNU_SOURCE
#include <stdio.h>
#include "hooks.h"

int main(void) {
  char text[] = "42";
  FILE *stream = fmemopen(text, 2, "r");
  int number = 0;
  __rtsan_realtime_enter();
  int count = fscanf(stream, "%d", &number);
  __rtsan_realtime_exit();
  printf("read %d\n", count * number);
}
