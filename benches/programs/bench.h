// What the measured programs share. Each prints its figure, and then proves that it was being
// checked, by sleeping once in a real-time context.
#pragma once

#include "fixture.h"
#include <pthread.h>
#include <time.h>

#define KEEP(x) __asm__ volatile("" : : "r"(x) : "memory")
#define NOINLINE __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
// An unrolled loop would make several stacks out of one.
#define ROLLED _Pragma("clang loop unroll(disable)")

INLINE double clock_ns(clockid_t clock) {
  struct timespec time;
  CHECK(clock_gettime(clock, &time) == 0);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

// Nanoseconds for each of `count` operations.
INLINE double cold(void (*operation)(void), long count) {
  double start = clock_ns(CLOCK_MONOTONIC);
  ROLLED for (long i = 0; i < count; i++) operation();
  return (clock_ns(CLOCK_MONOTONIC) - start) / count;
}

// The best of five batches, after one of warm-up.
INLINE double steady(void (*operation)(void), long batch) {
  double best = 1e18;
  ROLLED for (int round = 0; round < 6; round++) {
    double each = cold(operation, batch);
    if (round > 0 && each < best) best = each;
  }
  return best;
}

static inline int ascending(const void *one, const void *other) {
  return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

// As a callback runs: once after each sleep. The mean of the middle half, with the clock's readings.
INLINE double paced(void (*operation)(void)) {
  enum { CYCLES = 2000 };
  static double took[CYCLES];
  struct timespec pause = {0, 50000};
  ROLLED for (int cycle = 0; cycle < CYCLES; cycle++) nanosleep(&pause, NULL), took[cycle] = cold(operation, 1);
  qsort(took, CYCLES, sizeof *took, ascending);
  double sum = 0;
  for (int cycle = CYCLES / 4; cycle < CYCLES * 3 / 4; cycle++) sum += took[cycle];
  return sum / (CYCLES / 2);
}

// Audio never runs on the main thread, where LLVM's runtime unwinds far more slowly.
INLINE void on_audio_thread(void *(*work)(void *), void *argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, argument) == 0 && pthread_join(thread, NULL) == 0);
}

// Flushed, because the proof that follows may halt the program.
INLINE void print_figure(double figure) {
  printf("%.3f\n", figure);
  fflush(stdout);
}
