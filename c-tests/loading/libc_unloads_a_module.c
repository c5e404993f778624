// glibc unloads character-set modules by itself, with no call of dlclose.
// Output: done
#include <iconv.h>
#include <stdio.h>
#include "hooks.h"

int main(void) {
  iconv_close(iconv_open("UTF-8", "SHIFT_JIS"));
  for (int i = 0; i < 4; i++) iconv_close(iconv_open("UTF-8", "ISO-8859-1"));
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  puts("done");
}
