// A handler that runs inside an allowed call is part of the context.
// Options: allow=wake
// Exactly: close rand
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include "hooks.h"

static void first(int signal) { close(-signal); }
static void second(int signal __attribute__((unused))) { rand(); }

int main(void) {
  signal(SIGUSR1, first), signal(SIGUSR2, second);
  __rtsan_realtime_enter();
  raise(SIGUSR1);
  pthread_kill(pthread_self(), SIGUSR2);
  __rtsan_realtime_exit();
}
