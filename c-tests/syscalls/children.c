// Threads and processes start inside a context, by every road, and both sides stay checked.
// Processor: x86_64
// Reports: pthread_create fork vfork posix_spawn system execl write
// Never: clone3?|execve|mmap|malloc|calloc|rt_sigaction
// Output: child.*raw.*parent
#define _GNU_SOURCE
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
#include "hooks.h"
#include "raw.h"

static void *nothing(void *unused) { return unused; }
static int succeeds(pid_t child) {
  int status;
  return waitpid(child, &status, 0) == child && status == 0;
}

int main(void) {
  sigset_t all;
  sigfillset(&all), sigprocmask(SIG_SETMASK, &all, 0);
  pthread_t thread;
  pid_t child;
  __rtsan_realtime_enter();
  if (pthread_create(&thread, 0, nothing, 0) || pthread_join(thread, 0)) return 1;
  if (!(child = fork())) _exit(!RAW_SAY("child"));
  if (!succeeds(child)) return 2;
  if (!(child = raw(SYS_fork, 0, 0, 0, 0))) _exit(!RAW_SAY("raw"));
  if (!succeeds(child)) return 3;
  if (posix_spawn(&child, "/bin/true", 0, 0, (char *[]){"true", 0}, environ) || !succeeds(child)) return 4;
  if (system("exit 0")) return 5;
  if (!(child = vfork())) execl("/bin/true", "true", (char *)0), _exit(1);
  int said = RAW_SAY("parent");
  if (!succeeds(child)) return 6;
  __rtsan_realtime_exit();
  sigprocmask(SIG_BLOCK, 0, &all);
  return said && sigismember(&all, SIGSYS) ? 0 : 7;
}
