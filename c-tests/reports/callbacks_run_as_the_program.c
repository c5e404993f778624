// The summary function and the death callback have the program's stack and signals, and no checks.
// Options: halt_on_error=true
// Exactly: usleep
// Output: summary 1.*death 1
// Status: 43
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include "hooks.h"

void __sanitizer_set_death_callback(void (*callback)(void));

static volatile sig_atomic_t handled;
static void handle(int signal) { handled = signal; }

static void say(const char *who) {
  volatile char large[1 << 19];
  for (unsigned at = sizeof large; at > 0; at -= 4096) large[at - 1] = 0;
  handled = 0, raise(SIGUSR1);
  dprintf(1, "%s %d\n", who, handled == SIGUSR1);
}

void __sanitizer_report_error_summary(const char *summary __attribute__((unused))) { say("summary"); }
static void die(void) { say("death"); }

int main(void) {
  signal(SIGUSR1, handle);
  __sanitizer_set_death_callback(die);
  __rtsan_realtime_enter();
  usleep(1);
}
