// Across a function of the vector convention, callers keep all of v8 to v23, not only low halves.
// The large result goes through x8.
// Processor: aarch64
// Flags: -O2
// Options: realtime=^rt_
// Exactly: usleep
// Output: 72 9\n
#include <arm_neon.h>
#include <stdio.h>
#include <unistd.h>

struct large {
  long words[4];
};

__attribute__((noinline, aarch64_vector_pcs)) struct large rt_naps(long seed) {
  return (struct large){{seed, 2, 3, seed + 8 + usleep(0)}};
}

#define EACH(step) step(1) step(2) step(3) step(4) step(5) step(6) step(7) step(8)
#define MAKE(n) float32x4_t v##n = vdupq_n_f32(n); __asm__ volatile("" : "+w"(v##n));
#define ADD(n) __asm__ volatile("" : "+w"(v##n)); sum += vgetq_lane_f32(v##n, 2) + vgetq_lane_f32(v##n, 3);

int main(int argc, char **argv) {
  (void)argv;
  float sum = 0;
  EACH(MAKE)
  struct large result = rt_naps(argc);
  EACH(ADD)
  printf("%g %ld\n", sum, result.words[3]);
}
