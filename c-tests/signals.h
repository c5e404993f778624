// What the programs about signals share.
#pragma once

#include <signal.h>
#include <stddef.h>
#include <sys/time.h>
#include "hooks.h"

static inline void empty_context(void) { __rtsan_realtime_enter(), __rtsan_realtime_exit(); }

// Has `handler` get SIGALRM in 50 ms.
static inline void alarm_soon(void (*handler)(int), int flags) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, 0);
  setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 50000}}, 0);
}

static inline int blocks_sigsys(void) {
  sigset_t mask;
  return sigprocmask(SIG_BLOCK, 0, &mask) == 0 && sigismember(&mask, SIGSYS);
}

static inline size_t signal_stack_size(void) {
  stack_t stack;
  return sigaltstack(0, &stack) == 0 ? stack.ss_size : 1;
}
