// A seccomp filter that allows the listed calls, and those that a small program needs.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define ALLOW_CHECKING ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn), ALLOW(gettid), ALLOW(getpid), ALLOW(mmap), ALLOW(futex)

#define SANDBOX(otherwise, ...)                                                                       \
  do {                                                                                                \
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(write), ALLOW(exit_group), \
                                 __VA_ARGS__, BPF_STMT(BPF_RET | BPF_K, otherwise)};                  \
    struct sock_fprog program = {sizeof code / sizeof *code, code};                                   \
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) _exit(2); \
  } while (0)
