// With 64-bit offsets the headers rename calls; they are reported by that name, as LLVM does.
// Flags: -D_FILE_OFFSET_BITS=64
// Exactly: open64 lseek64 fstat64 close
#include "hooks.h"
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
int main(void) {
  struct stat status;
  __rtsan_realtime_enter();
  int file = open(".", O_RDONLY);
  int failed = lseek(file, 0, SEEK_SET) || fstat(file, &status) || close(file);
  __rtsan_realtime_exit();
  return failed;
}
