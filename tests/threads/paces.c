// Threads named "control" whose set-up calls srand and whose loop is paced in the way of the first
// argument. With a second argument, the loop calls rand. The main thread's own name is different.
#define _GNU_SOURCE
#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <unistd.h>

#define IS(name) (!strcmp(pace, name))
static int violates, watcher;
static struct pollfd ready = {.events = POLLOUT};
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static struct timespec zero;
static atomic_int cycles, is_ending;

static void wait_for_cycle(void) { clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &zero, NULL); }

static void peek(void) {
    struct epoll_event event;
    fd_set files;
    FD_ZERO(&files);
    poll(&ready, 1, 0);
    ppoll(&ready, 1, &zero, NULL);
    select(1, &files, NULL, NULL, &(struct timeval){0, 0});
    pselect(1, &files, NULL, NULL, &zero, NULL);
    epoll_wait(watcher, &event, 1, 0);
    epoll_pwait2(watcher, &event, 1, &zero, NULL);
}

static void *loop(void *argument) {
    const char *pace = argument;
    prctl(PR_SET_NAME, "control");
    srand(1);
    for (int attempt = 0; IS("retries") && attempt < 5; attempt++) usleep(1);
    if (IS("polls-once")) poll(&ready, 1, -1);
    int is_endless = IS("endless") || IS("until-told");
    for (int cycle = 0; is_endless ? !is_ending : cycle < 8; cycle++, cycles++) {
        if (violates) rand();
        while (IS("sticks") && cycle == 2 && !is_ending) {}
        if (IS("peeks")) peek();
        if (IS("sleeps") || IS("endless") || IS("polls-once")) usleep(100);
        else if (IS("condition")) pthread_cond_timedwait(&condition, &mutex, &zero);
        else if (IS("late")) poll(&ready, 1, cycle < 2);
        else if (IS("until-told")) poll(&(struct pollfd){.fd = -1}, 1, 1);
        else if (!IS("spins")) wait_for_cycle();
    }
    if (IS("until-told")) srand(2);
    return NULL;
}

static void on_request_to_end(int signal) { is_ending = write(1, "told\n", 5) + signal; }

static pthread_t start(const char *pace) {
    pthread_t thread;
    assert(!pthread_create(&thread, NULL, loop, (void *)pace));
    return thread;
}

int main(int count, char **arguments) {
    const char *pace = arguments[1];
    int ends[2];
    assert(!pipe(ends));
    ready.fd = ends[1], watcher = epoll_create1(0);
    pthread_mutex_lock(&mutex);
    // This one has cycles, so the run has checked something.
    pthread_join(start("periodic"), NULL);
    violates = count > 2;

    if (IS("until-told")) signal(SIGTERM, on_request_to_end);
    pthread_t thread = start(IS("abandoned") ? "endless" : pace);
    // The handler must run on the other thread.
    sigset_t signals;
    sigfillset(&signals);
    if (IS("until-told")) pthread_sigmask(SIG_BLOCK, &signals, NULL);
    while (IS("abandoned") && cycles < 16) usleep(100);
    if (!IS("abandoned")) pthread_join(thread, NULL);
}
