// Processes, threads, signals, scheduling and the loader.
#include "call.h"
#include <dlfcn.h>
#include <execinfo.h>
#include <grp.h>
#include <link.h>
#include <linux/capability.h>
#include <setjmp.h>
#include <spawn.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/timex.h>
#include <sys/wait.h>
#include <threads.h>
#include <ucontext.h>

#define PIDFD(statement) { int process = pidfd_open(self, 0); statement; }
#define THEN_REAP(statement) { statement; wait(NULL); }

static void program_calls(void) {
  char *command[] = {"true", NULL};
  pid_t self = getpid();

  ROW(fork) THEN_REAP(VARIES());
  ROW(_Fork) THEN_REAP(VARIES());
  ROW(vfork) THEN_REAP(VARIES());
  ROW(clone) THEN_REAP(VARIES((void *)do_nothing, buffer + sizeof buffer, SIGCHLD, NULL));
  ROW(daemon) CALL(1, 1);
  ROW(execve) CALL("/bin/true", command, environ);
  ROW(execvpe) CALL("true", command, environ);
  ROW(execveat) CALL(AT_FDCWD, "/bin/true", command, environ, 0);
  ROW(fexecve) { int program = open("/bin/true", O_RDONLY); CALL(program, command, environ); }
  ROW(execv) CALL("/bin/true", command);
  ROW(execvp) CALL("true", command);
  ROW(execl) CALL("/bin/true", "true", NULL);
  ROW(execle) CALL("/bin/true", "true", NULL, environ);
  ROW(execlp) CALL("true", "true", NULL);
  ROW(posix_spawn) THEN_REAP(CALL(OUT, "/bin/true", NULL, NULL, command, environ));
  ROW(posix_spawnp) THEN_REAP(CALL(OUT, "true", NULL, NULL, command, environ));
  RAW(int, "pidfd_spawn") THEN_REAP(CALL(OUT, "/bin/true", NULL, NULL, command, environ));
  RAW(int, "pidfd_spawnp") THEN_REAP(CALL(OUT, "true", NULL, NULL, command, environ));
  ROW(system) CALL("exit 7");
  ROW(popen) THEN_REAP(CALL("exit 7", "r"));
  ROW(pclose) { FILE *output = popen("exit 7", "r"); CALL(output); }
  ROW(wait) { ended_child(); VARIES(OUT); }
  ROW(waitpid) { pid_t child = ended_child(); VARIES(child, OUT, 0); }
  ROW(waitid) { ended_child(); CALL(P_ALL, 0, OUT, WEXITED); }
  ROW(wait3) { ended_child(); VARIES(OUT, 0, OUT); }
  ROW(wait4) { pid_t child = ended_child(); VARIES(child, OUT, 0, OUT); }
  ROW(abort) VOID();
  ROW(_exit) VOID(0);
  ROW(_Exit) VOID(0);
  ROW(pthread_exit) VOID(0);
  ROW(thrd_exit) VOID(0);

  ROW(kill) CALL(self, 0);
  ROW(killpg) { setpgid(0, 0); CALL(self, 0); }
  ROW(sigqueue) CALL(self, 0, (union sigval){0});
  ROW(pidfd_open) CALL(self, 0);
  ROW(pidfd_getfd) PIDFD(CALL(process, file, 0));
  RAW(pid_t, "pidfd_getpid") PIDFD(VARIES(process));
  ROW(pidfd_send_signal) PIDFD(CALL(process, 0, NULL, 0));
  ROW(process_mrelease) PIDFD(CALL(process, 0));
  ROW(process_vm_readv) CALL(self, &vector, 1, &vector, 1, 0);
  ROW(process_vm_writev) CALL(self, &vector, 1, &vector, 1, 0);
  ROW(ptrace) CALL(PTRACE_PEEKDATA, self, buffer, NULL);
  ROW(syscall) CALL(SYS_read, file, buffer, 4L);
}

#define ENDED(statement) { pthread_t thread = ended_thread(); statement; }
#define WAITING(statement) { pthread_t thread = waiting_thread(); statement; }

static void thread_calls(void) {
  pthread_t self = pthread_self();
  cpu_set_t processors;
  sched_getaffinity(0, sizeof processors, &processors);

  ROW(pthread_create) CALL(OUT, NULL, do_nothing, NULL);
  ROW(pthread_join) ENDED(CALL(thread, NULL));
  ROW(pthread_timedjoin_np) WAITING(CALL(thread, NULL, &zero));
  ROW(pthread_clockjoin_np) WAITING(CALL(thread, NULL, CLOCK_MONOTONIC, &zero));
  ROW(pthread_detach) WAITING(CALL(thread));
  ROW(pthread_cancel) WAITING(CALL(thread));
  ROW(pthread_getattr_np) CALL(self, OUT);
  ROW(pthread_getname_np) CALL(self, buffer, 16);
  ROW(pthread_setname_np) CALL(self, "name");
  ROW(thrd_create) CALL(OUT, (void *)do_nothing, NULL);
  ROW(thrd_join) ENDED(CALL(thread, NULL));
  ROW(thrd_detach) WAITING(CALL(thread));

  ROW(sched_setscheduler) CALL(0, SCHED_BATCH, OUT);
  ROW(sched_setparam) CALL(0, OUT);
  RAW(int, "sched_setattr") CALL(0, OUT, 0);
  ROW(sched_getaffinity) CALL(0, sizeof processors, &processors);
  ROW(sched_setaffinity) CALL(0, sizeof processors, &processors);
  RAW(int, "sched_getaffinity@2.3.3") CALL(0, &processors);
  RAW(int, "sched_setaffinity@2.3.3") CALL(0, &processors);
  ROW(pthread_getaffinity_np) CALL(self, sizeof processors, &processors);
  ROW(pthread_setaffinity_np) CALL(self, sizeof processors, &processors);
  RAW(int, "pthread_getaffinity_np@2.3.3") CALL(self, &processors);
  RAW(int, "pthread_setaffinity_np@2.3.3") CALL(self, &processors);
  ROW(pthread_getschedparam) CALL(self, OUT, OUT);
  ROW(pthread_setschedparam) CALL(self, SCHED_BATCH, OUT);
  ROW(pthread_setschedprio) CALL(self, 0);
  ROW(setpriority) CALL(PRIO_PROCESS, 0, 19);
  ROW(nice) CALL(0);
}

#define TIMER(statement) { timer_t timer; timer_create(CLOCK_MONOTONIC, NULL, &timer); statement; }
// The call comes back at the start of the block.
#define JUMP_BACK(set, statement) { static bool back; set; if (back) end(0, false); else { back = true; statement; } }

static void signal_calls(void) {
  pthread_t self = pthread_self();
  sigjmp_buf place;
  ucontext_t context;

  ROW(raise) CALL(SIGURG);
  ROW(gsignal) CALL(SIGURG);
  ROW(pthread_kill) CALL(self, SIGURG);
  ROW(pthread_sigqueue) CALL(self, SIGURG, (union sigval){0});
  ROW(tgkill) CALL(getpid(), getpid(), SIGURG);
  ROW(sigaction) CALL(SIGUSR1, OUT, OUT);
  ROW(signal) CALL(SIGUSR1, SIG_IGN);
  RAW(void *, "bsd_signal") CALL(SIGUSR1, SIG_IGN);
  ROW(ssignal) CALL(SIGUSR1, SIG_IGN);
  ROW(sysv_signal) CALL(SIGUSR1, SIG_IGN);
  ROW(sigset) CALL(SIGUSR1, SIG_IGN);
  ROW(sigignore) CALL(SIGUSR1);
  ROW(siginterrupt) CALL(SIGUSR1, 1);
  ROW(pthread_sigmask) CALL(SIG_BLOCK, &no_signals, OUT);
  ROW(sigprocmask) CALL(SIG_BLOCK, &no_signals, OUT);
  ROW(sigblock) CALL(0);
  ROW(sigsetmask) CALL(0);
  ROW(sighold) CALL(SIGUSR1);
  ROW(sigrelse) CALL(SIGUSR1);
  ROW(alarm) CALL(0);
  ROW(ualarm) CALL(0, 0);
  ROW(setitimer) CALL(ITIMER_REAL, OUT, NULL);
  ROW(timer_create) CALL(CLOCK_MONOTONIC, NULL, OUT);
  ROW(timer_settime) TIMER(CALL(timer, 0, OUT, NULL));
  ROW(timer_delete) TIMER(CALL(timer));

  ROW(getcontext) CALL(&context);
  ROW(setcontext) JUMP_BACK(getcontext(&context), CALL(&context));
  ROW(swapcontext) JUMP_BACK(getcontext(&context), CALL(OUT, &context));
  RAW(int, "setjmp") CALL(place);
  ROW(_setjmp) CALL(place);
  ROW(__sigsetjmp) CALL(place, 1);
  ROW(longjmp) JUMP_BACK(setjmp(place), VOID(place, 1));
  ROW(_longjmp) JUMP_BACK(setjmp(place), VOID(place, 1));
  RAW(void, "__longjmp_chk") JUMP_BACK(setjmp(place), VOID(place, 1));
  ROW(siglongjmp) JUMP_BACK(setjmp(place), VOID(place, 1));
}

static void privilege_calls(void) {
  uid_t user = getuid();
  gid_t group = getgid();

  ROW(setuid) CALL(user);
  ROW(seteuid) CALL(user);
  ROW(setreuid) CALL(user, user);
  ROW(setresuid) CALL(user, user, user);
  ROW(setfsuid) CALL(user);
  ROW(setgid) CALL(group);
  ROW(setegid) CALL(group);
  ROW(setregid) CALL(group, group);
  ROW(setresgid) CALL(group, group, group);
  ROW(setfsgid) CALL(group);
  ROW(setgroups) CALL(1, &group);
  RAW(int, "capset") CALL(&(struct __user_cap_header_struct){.version = _LINUX_CAPABILITY_VERSION_3}, OUT);
  ROW(setsid) VARIES();
  ROW(setpgid) CALL(0, 0);
  ROW(setpgrp) CALL();
  ROW(setrlimit) CALL(RLIMIT_CORE, OUT);
  ROW(prlimit) CALL(0, RLIMIT_CORE, OUT, OUT);
  ROW(prctl) CALL(PR_SET_NAME, "name");
  ROW(unshare) CALL(0);

  // These need a capability, and their arguments could change nothing even with it.
  ROW(setns) CALL(-1, 0);
  ROW(chroot) CALL("absent");
  RAW(int, "pivot_root") CALL("absent", "absent");
  ROW(clock_settime) CALL(CLOCK_MONOTONIC, &zero);
  ROW(clock_adjtime) CALL(CLOCK_MONOTONIC, OUT);
  ROW(settimeofday) CALL(&(struct timeval){.tv_usec = -1}, NULL);
  ROW(adjtime) CALL(NULL, OUT);
  ROW(adjtimex) VOID(OUT);
  ROW(ntp_adjtime) VOID(OUT);
  ROW(sethostname) CALL(buffer, sizeof buffer);
  ROW(setdomainname) CALL(buffer, sizeof buffer);
  ROW(acct) CALL("absent");
  RAW(int, "init_module") CALL(buffer, 0L, "");
  RAW(int, "delete_module") CALL("", 0);
  ROW(reboot) CALL(-1);
}

static int stop(void) { return 7; }

static void loader_calls(void) {
  ROW(dlopen) CALL("libanl.so.1", RTLD_NOW);
  ROW(dlmopen) CALL(LM_ID_BASE, "libanl.so.1", RTLD_NOW);
  ROW(dlsym) CALL(RTLD_NEXT, "strlen");
  ROW(dlvsym) CALL(RTLD_NEXT, "getrandom", "GLIBC_2.25");
  ROW(dlclose) { void *library = dlopen("libanl.so.1", RTLD_NOW); CALL(library); }
  ROW(dladdr) CALL(buffer, OUT);
  ROW(dladdr1) CALL(buffer, OUT, OUT, RTLD_DL_LINKMAP);
  ROW(dl_iterate_phdr) CALL((void *)stop, NULL);
  ROW(_dl_find_object) CALL(buffer, OUT);
  ROW(backtrace) CALL(OUT, 64);
}

void process_calls(void) { program_calls(), thread_calls(), signal_calls(), privilege_calls(), loader_calls(); }
