// A finding survives a crash.
// Exactly: usleep
// Status: 139
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>
#include "hooks.h"

int main(void) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  __rtsan_realtime_enter();
  usleep(1);
  *(volatile int *)(long)getpid() = 0;
}
