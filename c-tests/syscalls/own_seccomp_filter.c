// A sandbox that emulates one call in its SIGSYS handler, and kills for prctl.
// Processor: x86_64
// Exactly: umask write
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <ucontext.h>
#include "hooks.h"
#include "raw.h"

static void emulate(int signal, siginfo_t *info, void *context) {
  ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] = signal == SIGSYS && info->si_syscall == SYS_umask ? 1234 : 0;
}

static void *later(void *unused) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  return unused;
}

int main(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_umask, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_prctl, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  sigaction(SIGSYS, &(struct sigaction){.sa_sigaction = emulate, .sa_flags = SA_SIGINFO}, 0);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code})) return 2;

  __rtsan_realtime_enter();
  int right = raw(SYS_umask, 0, 0, 0, 0) == 1234 && RAW_SAY("x");
  __rtsan_realtime_exit();
  pthread_t thread;
  pthread_create(&thread, 0, later, 0), pthread_join(thread, 0);
  return !(right && raw(SYS_umask, 0, 0, 0, 0) == 1234);
}
