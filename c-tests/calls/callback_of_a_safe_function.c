// The function qsort and a spent pthread_once are no violations, but a callback is checked.
// Exactly: usleep sched_yield
#include "hooks.h"
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>
static int compare(const void *a, const void *b) { return usleep(1), *(int *)a - *(int *)b; }
static void set_up(void) {}
int main(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int notes[] = {2, 1};
  pthread_once(&once, set_up);
  __rtsan_realtime_enter();
  pthread_once(&once, set_up);
  qsort(notes, 2, sizeof *notes, compare);
  sched_yield();
  __rtsan_realtime_exit();
  return notes[0] != 1;
}
