// Before glibc 2.34 these were in libraries of their own. The linker drops a library whose
// functions it has already found in ours.
// Flags: -Wl,--as-needed
// Link: -lutil -lanl -lrt
// Exactly: shm_open mq_unlink timer_create openpty gai_suspend
#define _GNU_SOURCE
#include <fcntl.h>
#include <mqueue.h>
#include <netdb.h>
#include <pty.h>
#include <sys/mman.h>
#include <time.h>
#include "hooks.h"

int main(void) {
  timer_t timer;
  int terminal[2];
  const struct gaicb *no_requests[] = {0};
  __rtsan_realtime_enter();
  int opened = shm_open("/rtsan/not/a/name", O_RDONLY, 0);
  int unlinked = mq_unlink("not a name");
  int created = timer_create(CLOCK_MONOTONIC, 0, &timer);
  openpty(terminal, terminal + 1, 0, 0, 0);
  gai_suspend(no_requests, 1, 0);
  __rtsan_realtime_exit();
  return opened != -1 || unlinked != -1 || created != 0;
}
