// A vfork child violates in its parent's memory, and the parent is still checked afterwards.
// Exactly: vfork close execl usleep
#include <sys/wait.h>
#include <unistd.h>
#include "hooks.h"

int main(void) {
  __rtsan_realtime_enter();
  if (!vfork()) {
    close(-1);
    execl("/bin/true", "true", (char *)0);
    _exit(1);
  }
  // An emulator may let the parent go on at once.
  int status;
  __rtsan_disable(), wait(&status), __rtsan_enable();
  usleep(1);
  __rtsan_realtime_exit();
  return status;
}
