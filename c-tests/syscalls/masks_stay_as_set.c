// However and whenever the program blocks signals, it reads back what it set, its threads inherit
// that, and its raw calls are still seen.
// Processor: x86_64
// Exactly: write write write write write
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>
#include "hooks.h"
#include "raw.h"

static int blocked(void) {
  sigset_t now;
  pthread_sigmask(SIG_BLOCK, 0, &now);
  return sigismember(&now, SIGSYS);
}
static void *ask(void *unused) { return (char *)unused + blocked(); }

#define CHECKED(test) ({ __rtsan_realtime_enter(); int holds = (test); __rtsan_realtime_exit(); holds; })

int main(void) {
  sigset_t all, none;
  sigfillset(&all), sigemptyset(&none);
  for (int i = 0; i < 5000; i++) CHECKED(1);

  pthread_sigmask(SIG_SETMASK, &all, 0);
  if (!CHECKED(RAW_SAY("a") && blocked()) || !blocked()) return 1;

  pthread_t thread;
  void *inherited;
  CHECKED(1);
  pthread_create(&thread, 0, ask, 0), pthread_join(thread, &inherited);
  if (!inherited) return 2;

  if (!CHECKED(!pthread_sigmask(SIG_SETMASK, &none, 0) && !blocked()) || blocked()) return 3;
  if (!CHECKED(!raw(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, 0, 8) && RAW_SAY("b")) || !blocked()) return 4;

  sigjmp_buf all_blocked;
  if (!sigsetjmp(all_blocked, 1)) {
    pthread_sigmask(SIG_SETMASK, &none, 0);
    for (int i = 0; i < 5000; i++) CHECKED(1);
    siglongjmp(all_blocked, 1);
  }
  if (!CHECKED(RAW_SAY("c")) || !blocked()) return 5;

  pthread_sigmask(SIG_SETMASK, &none, 0);
  for (int i = 0; i < 5000; i++) CHECKED(1);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, 0, 8);
  if (!CHECKED(RAW_SAY("d")) || !blocked()) return 6;

  pthread_sigmask(SIG_SETMASK, &none, 0);
  __rtsan_realtime_enter();
  __rtsan_disable();
  pthread_sigmask(SIG_SETMASK, &all, 0);
  __rtsan_enable();
  int said = RAW_SAY("e");
  __rtsan_realtime_exit();
  return said && blocked() ? 0 : 7;
}
