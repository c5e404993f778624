// A sandbox kills for the calls that checking needs. The program runs on, and the gap is named.
// Processor: x86_64
// Output: seccomp filter that forbids .*done
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "hooks.h"

__attribute__((noinline)) static void later(void) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
}

int main(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof code / sizeof *code, code})) return 2;
  for (int call = 0; call < 1000; call++) later();
  return write(1, "done", 4) != 4;
}
