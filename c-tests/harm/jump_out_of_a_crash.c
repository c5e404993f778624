// A fortified siglongjmp, which asks about the signal stack, leaves a crash in a context.
// Flags: -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
// Output: recovered
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include "signals.h"

static sigjmp_buf before;
static int *volatile nowhere;
static void recover(int signal) { siglongjmp(before, signal); }

static void *crash(void *unused) {
  if (sigsetjmp(before, 1)) return puts("recovered"), unused;
  __rtsan_realtime_enter();
  *nowhere = 1;
  __rtsan_realtime_exit();
  return unused;
}

int main(void) {
  pthread_t thread;
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_ONSTACK}, 0);
  empty_context();
  return pthread_create(&thread, 0, crash, 0) || pthread_join(thread, 0);
}
