// A 1 kHz control loop with one real-time bug. docs/control-loop.md finds it and fixes it.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static atomic_int saturations;

static double step(double error) {
  double torque = 40 * error;
  if (torque > 10) {
    fprintf(stderr, "saturated at %.1f\n", torque);
    torque = 10;
  }
  return torque;
}

static void *control(void *unused) {
  pthread_setname_np(pthread_self(), "servo");
  pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){.sched_priority = 50});
  double position = 0;
  struct timespec next;
  clock_gettime(CLOCK_MONOTONIC, &next);
  for (long cycle = 0;; cycle++) {
    const double target = cycle / 250 % 2 * 0.28;
    position += 0.001 * step(target - position);

    next.tv_nsec += 1000000;
    next.tv_sec += next.tv_nsec / 1000000000;
    next.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
  }
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, control, NULL);
  for (;;) {
    sleep(1);
    const int count = atomic_exchange(&saturations, 0);
    if (count > 0) fprintf(stderr, "saturated in %d cycles\n", count);
  }
}
