// With no handler of its own, a program dies of SIGSYS as it always did.
// Status: 159
#include <signal.h>
#include <sys/resource.h>
#include "hooks.h"

int main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  raise(SIGSYS);
}
