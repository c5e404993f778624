// A SIGSYS that every thread blocks waits to be taken, and an ignored one stays so across exec.
// Processor: x86_64
// Output: still ignored
#include <stdio.h>
#include <unistd.h>
#include "signals.h"

int main(int count, char **words) {
  if (count > 1) return signal(SIGSYS, SIG_DFL) != SIG_IGN || puts("still ignored") < 0;
  sigset_t all;
  int taken = 0;
  sigfillset(&all), sigprocmask(SIG_BLOCK, &all, 0);
  empty_context();
  kill(getpid(), SIGSYS);
  empty_context();
  if (sigwait(&all, &taken) || taken != SIGSYS) return 1;
  signal(SIGSYS, SIG_IGN);
  empty_context();
  return execl(words[0], words[0], "again", NULL);
}
