// Violations before libc's own constructor, in a constructor, in a destructor and at thread exit.
// Exactly: sched_yield usleep nanosleep sleep
// Options: exitcode=43
// Status: 43
#include <sched.h>
#include <thread>
#include <time.h>
#include <unistd.h>
#include "hooks.h"

#define CHECKED(call) (__rtsan_realtime_enter(), call, __rtsan_realtime_exit())

static void earliest() { CHECKED(sched_yield()); }
[[gnu::used, gnu::section(".preinit_array")]] static void (*preinit)() = earliest;
[[gnu::constructor]] static void early() { CHECKED(usleep(1)); }
[[gnu::destructor]] static void late() { CHECKED(sleep(0)); }

struct AtThreadExit {
  timespec brief{0, 1};
  ~AtThreadExit() { CHECKED(nanosleep(&brief, nullptr)); }
};

int main() {
  std::thread([] { thread_local AtThreadExit ends; }).join();
}
