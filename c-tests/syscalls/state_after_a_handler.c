// Whatever a handler does about the trap, its return brings back the program's mask and signal stack.
// Processor: x86_64
#include <unistd.h>
#include "signals.h"

static volatile int handled;
static void only_returns(int signal) { handled = signal; }
static void makes_calls(int signal) { handled = signal + signal_stack_size(); }
static void opens_a_context(int signal) { empty_context(), handled = signal; }

int main(void) {
  void (*handlers[])(int) = {only_returns, makes_calls, opens_a_context};
  int flags[] = {0, SA_ONSTACK}, right = 1;
  for (int way = 0; way < 24; way++) {
    int blocks = way & 1, waits = way & 2;
    sigset_t mask;
    sigemptyset(&mask);
    if (blocks) sigaddset(&mask, SIGSYS);
    sigprocmask(SIG_SETMASK, &mask, 0);
    handled = 0;
    alarm_soon(handlers[way / 8], flags[way / 4 % 2]);
    empty_context();
    while (!handled)
      if (waits) usleep(1000);
    right &= handled == SIGALRM && blocks_sigsys() == blocks && signal_stack_size() == 0;
  }
  return !right;
}
