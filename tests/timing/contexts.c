// Contexts that take time or fault, chosen by the first argument.
#define _GNU_SOURCE
#include <assert.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CONTEXT __attribute__((noinline))
void __rtsan_realtime_enter(void), __rtsan_realtime_exit(void);
void __rtsan_disable(void), __rtsan_enable(void);

enum { PAGES = 8, STRIDE = 1 << 16 };
static volatile char *memory;
static volatile int breakpoints;
static jmp_buf out;

static long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void spin(long duration) {
    for (long start = milliseconds(); milliseconds() <= start + duration;) {}
}

CONTEXT static void touch(void) {
    for (int page = 0; page < PAGES; page++, memory += STRIDE) *memory = 1;
}

CONTEXT void slow(long duration) {
    __rtsan_realtime_enter();
    spin(duration);
    __rtsan_realtime_exit();
}

CONTEXT void faulty(void) {
    __rtsan_realtime_enter();
    touch();
    __rtsan_realtime_exit();
}

CONTEXT void outer(void (*work)(void)) {
    __rtsan_realtime_enter();
    work();
    __rtsan_realtime_exit();
}

CONTEXT void unmarked(void) { spin(20); }

// The store is among the instructions that a patch moves.
CONTEXT void store(volatile char *place) { *place = 1; }

static volatile int is_told;
static void on_request_to_end(int signal) { is_told = signal; }
static void hang(void) { while (!is_told) {} }
static void exit_at_once(void) { _exit(0); }
static void become_sleep(void) { execlp("sleep", "sleep", "1000", NULL); }

static void *tell_when_overdue(void *unused) {
    sleep(2);
    puts("long overdue");
    fflush(stdout);
    return unused;
}

static int zeros;
static void read_byte(void) { assert(read(zeros, (void *)memory, 1) == 1); }
static void read_and_touch(void) { assert(read(zeros, &(char){0}, 1) == 1), touch(); }

static void nest_slow(void) { slow(20); }
static void jump_out(void) { longjmp(out, 1); }

static void touch_disabled(void) {
    __rtsan_disable();
    touch();
    __rtsan_enable();
}

static void violate(void) {
    void *volatile block = malloc(1);
    free(block);
#ifdef __x86_64__
    long number = SYS_sched_yield;
    __asm__ volatile("syscall" : "+a"(number) : : "rcx", "r11", "memory");
#endif
}

// Runs as part of a report, which is not the program's time.
void __sanitizer_report_error_summary(const char *summary) {
    fprintf(stderr, "%s\n", summary);
    if (getenv("SLOW_REPORT")) sleep(3);
}

static void *violate_on_new_stack(void *unused) {
    violate();
    outer(violate);
    return unused;
}

static void count_breakpoint(int signal) { breakpoints += signal == SIGTRAP; }

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static void refuse_perf_events(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    assert(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    assert(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void with_own_signals(void) {
    int before = descriptors();
    signal(SIGTRAP, count_breakpoint);
    faulty();
    assert(descriptors() == before);
    raise(SIGTRAP);
    assert(signal(SIGTRAP, count_breakpoint) == count_breakpoint);

    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    for (int file = 3; file < 64; file++) close(file);
    faulty();
    touch();
    sigprocmask(SIG_SETMASK, NULL, &signals);
    assert(sigismember(&signals, SIGTRAP));
    sigpending(&signals);
    assert(!sigismember(&signals, SIGTRAP) && breakpoints == 1);
    execlp("echo", "echo", "unharmed", NULL);
}

int main(int count, char **arguments) {
    if (count > 2 && !strcmp(arguments[1], "without-perf")) {
        refuse_perf_events();
        execv(arguments[0], (char *[]){arguments[0], arguments[2], NULL});
    }
    memory = mmap(NULL, 64 * STRIDE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, 64 * STRIDE, MADV_NOHUGEPAGE);
    spin(0);
    touch();
#define IS(name) (!strcmp(arguments[1], name))
    for (int call = 0; IS("slow-first") && call < 5; call++) slow(call ? 0 : 3100);
    for (int call = 0; IS("slow") && call < 3; call++) slow(20);
    for (int call = 0; IS("faults") && call < 3; call++) faulty();
    if (IS("nested")) outer(nest_slow);
    if (IS("nested-faults")) outer(faulty);
    if (IS("disabled")) outer(touch_disabled);
    if (IS("unmarked")) unmarked();
    if (IS("signals")) with_own_signals();
    if (IS("jump") && !setjmp(out)) outer(jump_out);
    if (IS("jump")) spin(20), violate();
    zeros = open("/dev/zero", O_RDONLY);
    for (int call = 0; IS("read-old") && call < 3; call++) outer(read_byte);
    for (int call = 0; IS("read-new") && call < 3; call++) outer(read_byte), memory += STRIDE;
    for (int call = 0; IS("read-and-touch") && call < 3; call++) outer(read_and_touch);
    if (IS("store")) store(memory);
    if (IS("hangs")) pthread_create(&(pthread_t){0}, NULL, tell_when_overdue, NULL), outer(hang);
    if (IS("hangs-until-told")) signal(SIGTERM, on_request_to_end), outer(hang);
    if (IS("jump-and-idle") && !setjmp(out)) outer(jump_out);
    if (IS("jump-and-idle")) hang();
    if (IS("exits-and-lingers")) fork() ? (void)pause() : outer(exit_at_once);
    if (IS("becomes-sleep")) outer(become_sleep);
    if (IS("violation")) {
        pthread_t thread;
        pthread_create(&thread, NULL, violate_on_new_stack, NULL);
        pthread_join(thread, NULL);
    }
    if (IS("fork")) {
        slow(0);
        fork() ? (void)wait(NULL) : faulty();
    }
}
