// A thread that blocks every signal renders on a fiber. The mask comes back when the fiber ends.
// Output: done
#include <signal.h>
#include <stdio.h>
#include <ucontext.h>
#include <unistd.h>
#include "hooks.h"

static void block(int ask) { __rtsan_realtime_enter(); if (ask) getpid(); __rtsan_realtime_exit(); }
static void fiber(void) { for (int i = 0; i < 5000; i++) block(0); }
int main(void) {
  static ucontext_t outer, inner;
  static char stack[256 << 10];
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, 0);
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  inner.uc_link = &outer;
  makecontext(&inner, fiber, 0);
  swapcontext(&outer, &inner);
  block(1);
  puts("done");
}
