// A handler on a signal stack of 6 KiB interrupts a context. A trap's frame would not fit beside its own.
// Processor: x86_64
// Link: -Wl,-z,now
// Output: handled 2
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include "hooks.h"

static volatile int handled;
static void on_signal(int signal) { handled += signal == SIGALRM; }

int main(void) {
  size_t guard = 64 << 10, size = 6 << 10;
  char *pages = mmap(0, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mprotect(pages, guard, PROT_NONE) || sigaltstack(&(stack_t){.ss_sp = pages + guard, .ss_size = size}, 0)) return 2;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
  for (int round = 1; round <= 2; round++) {
    __rtsan_realtime_enter(), __rtsan_realtime_exit();
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 20000}}, 0);
    __rtsan_realtime_enter();
    while (handled < round) continue;
    __rtsan_realtime_exit();
  }
  printf("handled %d\n", handled);
}
