// The program ends while another thread is still working out its report.
// Only: linked
// Options: halt_on_error=true
// Exactly: sched_yield
// Status: 43
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>
#include "hooks.h"

static volatile int reporting;

void __sanitizer_report_error_summary(const char *summary) {
  reporting = 1;
  usleep(200000);
  fprintf(stderr, "%s\n", summary);
}

static void *audio(void *unused) {
  __rtsan_realtime_enter();
  sched_yield();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, audio, 0);
  while (!reporting) usleep(100);
}
