// A thread that qualifies in the way of the first argument, then does four cycles that end in the
// wait of the second. With a third argument, each cycle calls rand.
#define _GNU_SOURCE
#include <alsa/asoundlib.h>
#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

void __rtsan_realtime_enter(void) __attribute__((weak));
void __rtsan_realtime_exit(void) __attribute__((weak));

static const char *way, *waits;
static int violates, timer, watcher;
static snd_pcm_t *device;
static struct timespec next;
static atomic_int thread_id, released, finished;
static const struct sched_param priority = {.sched_priority = 1}, no_priority;
static pthread_key_t key;
#define WAY(name) (!strcmp(way, name))
#define WAITS(name) (!strcmp(waits, name))

static long raw(long number, long a, long b, long c) {
#ifdef __x86_64__
    register long fourth __asm__("r10") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return number;
#else
    return syscall(number, a, b, c, 0);
#endif
}

static void wait_for_cycle(void) {
    static short frames[2 * 480];
    uint64_t ticks;
    struct epoll_event event;
    struct pollfd file = {.fd = timer, .events = POLLIN};
    fd_set files;
    FD_ZERO(&files);
    FD_SET(timer, &files);
    if ((next.tv_nsec += 1000000) >= 1000000000) next.tv_sec++, next.tv_nsec -= 1000000000;

    if (WAITS("nested")) __rtsan_realtime_enter();
    if (WAITS("absolute") || WAITS("nested")) assert(!clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL));
    if (WAITS("nested")) __rtsan_realtime_exit();
    if (WAITS("raw")) assert(!raw(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, (long)&next));
    if (WAITS("syscall")) assert(!syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL));
    if (WAITS("poll")) assert(poll(&file, 1, -1) == 1);
    if (WAITS("ppoll")) assert(ppoll(&file, 1, NULL, NULL) == 1);
    if (WAITS("select")) assert(select(timer + 1, &files, NULL, NULL, NULL) == 1);
    if (WAITS("epoll")) assert(epoll_wait(watcher, &event, 1, -1) == 1);
    if (WAITS("timer") || WAITS("epoll")) assert(read(timer, &ticks, sizeof ticks) == sizeof ticks);
    if (WAITS("alsa-wait")) assert(snd_pcm_wait(device, -1) == 1 && snd_pcm_avail_update(device) >= 0);
    if (WAITS("alsa") || WAITS("alsa-wait")) assert(snd_pcm_writei(device, frames, 480) == 480);
    if (WAITS("alsa")) assert(snd_pcm_recover(device, -EPIPE, 1) == 0);
    if (WAITS("relative")) clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){0, 1000}, NULL);
    if (WAITS("empty-poll")) poll(NULL, 0, 1);
}

static void *loop(void *unused) {
    pthread_setspecific(key, &key);
    struct { uint32_t size, policy; uint64_t flags; uint32_t nice, priority; uint64_t times[3]; }
        attributes = {.size = sizeof attributes, .policy = SCHED_RR, .priority = 1};
    if (WAY("setname") || WAY("renamed") || WAY("exit") || WAY("cancelled")) pthread_setname_np(pthread_self(), "control");
    if (WAY("prctl")) prctl(PR_SET_NAME, "control-of-the-left-arm");
    if (WAY("setschedparam") || WAY("demoted")) assert(!pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority));
    if (WAY("setscheduler")) assert(!sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &priority));
    if (WAY("setattr")) assert(!syscall(SYS_sched_setattr, 0, &attributes, 0));
    thread_id = gettid();
    // Spinning under SCHED_FIFO could keep the main thread from running.
    while (!released) WAY("named-by-other") ? (void)0 : (void)raw(SYS_sched_yield, 0, 0, 0);

    for (int cycle = 0; cycle < 4; cycle++) {
        if (violates) rand();
        for (volatile int work = 0; work < 100000; work++) {}
        wait_for_cycle();
    }
    if (WAY("renamed")) pthread_setname_np(pthread_self(), "idle");
    if (WAY("demoted")) pthread_setschedparam(pthread_self(), SCHED_OTHER, &no_priority);
    if (WAY("renamed") || WAY("demoted")) usleep(1);
    if (WAY("exit")) pthread_exit(NULL);
    finished = 1;
    if (WAY("cancelled")) poll(&(struct pollfd){.fd = -1}, 1, -1);
    return unused;
}

static void tidy_up(void *unused) { (void)unused, usleep(1); }
static void at_exit(void) { puts("done"); }

static void *start_loop(void *attributes) {
    pthread_t thread;
    assert(!pthread_create(&thread, attributes, loop, NULL));
    while (!released && !thread_id) usleep(100);
    if (WAY("named-by-other")) pthread_setname_np(thread, "control");
    if (WAY("scheduled-by-other")) assert(!pthread_setschedparam(thread, SCHED_FIFO, &priority));
    if (WAY("outside")) {
        if (!fork()) _exit(sched_setscheduler(thread_id, SCHED_FIFO, &priority));
        wait(NULL);
    }
    released = 1;
    while (WAY("cancelled") && !finished) usleep(100);
    if (WAY("cancelled")) pthread_cancel(thread);
    pthread_join(thread, NULL);
    return NULL;
}

__attribute__((constructor)) static void set_up(int count, char **arguments) {
    way = arguments[1], waits = arguments[2], violates = count > 3;
    released = !strstr(way, "other") && !WAY("outside");
    atexit(at_exit);
    pthread_key_create(&key, tidy_up);
    clock_gettime(CLOCK_MONOTONIC, &next);
    timer = timerfd_create(CLOCK_MONOTONIC, 0);
    timerfd_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 1}}, NULL);
    watcher = epoll_create1(0);
    epoll_ctl(watcher, EPOLL_CTL_ADD, timer, &(struct epoll_event){.events = EPOLLIN});
    if (strstr(waits, "alsa")) {
        assert(!snd_pcm_open(&device, "null", SND_PCM_STREAM_PLAYBACK, 0));
        assert(!snd_pcm_set_params(device, SND_PCM_FORMAT_S16, SND_PCM_ACCESS_RW_INTERLEAVED, 2, 48000, 0, 40000));
    }
}

int main(void) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
    pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
    pthread_attr_setschedparam(&attributes, &priority);
    if (WAY("main") || WAY("main-exit")) loop(NULL);
    else start_loop(WAY("attributes") ? &attributes : NULL);
    if (WAY("main-exit")) exit(0);
}
