// What the measured programs share. Each prints its figure, and then proves that it was being
// checked, by sleeping once in a real-time context.
#pragma once

#include "fixture.h"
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

// Flushed, because the proof that follows may halt the program.
INLINE void print_figure(double figure) {
  printf("%.3f\n", figure);
  fflush(stdout);
}
