// The stack goes on past a signal handler, into a function that has saved no return address.
// Exactly: usleep
// Output: in on_signal .* in leaf [^\n]*\n +#\d \S+ in render [^\n]*\n +#\d \S+ in main
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#include "hooks.h"

static void on_signal(int signal) { _exit(usleep(0) + signal - SIGSEGV); }

__attribute__((noinline)) int leaf(volatile int *sample) { return *sample + 1; }

__attribute__((noinline)) int render(int *sample) { return leaf(sample) + 1; }

int main(void) {
  int *unreadable = mmap(0, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, on_signal);
  __rtsan_realtime_enter();
  return render(unreadable) + 1;
}
