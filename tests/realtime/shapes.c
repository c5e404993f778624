// Functions of every shape that `--realtime` must patch without changing what they compute.
#include <dlfcn.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OWN __attribute__((noinline))

void *volatile kept;
volatile int rounds = 3;
static jmp_buf recover;

OWN static double rt_static(long a, long b, long c, long d, long e, long f, long g, long h, long i, double x, float y) {
  kept = malloc(8);
  return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + x * y;
}

struct wide {
  long words[5];
};
OWN struct wide rt_by_value(struct wide in) {
  free(kept);
  in.words[4] += in.words[0];
  return in;
}

OWN long double rt_long_double(long double x) {
  kept = calloc(1, 1);
  return x * 3;
}

OWN void *rt_tail_call(size_t n) { return realloc(0, n + (size_t)kept % 1); }

OWN int rt_recursive(int n) {
  if (n == 0) return usleep(0);
  int below = rt_recursive(n - 1);
  __asm__ volatile("" : "+r"(below));
  return below + 1;
}

OWN void rt_jumps_out(void) {
  if (rounds) longjmp(recover, 1);
}

// GCC keeps values in scratch registers across a call to a leaf that it can see.
OWN static int rt_leaf(int x) { return x * 7 + rounds; }

int main(int argc, char **argv) {
  if (argc > 1) {
    void (*process)(void) = (void (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "process");
    process();
    return 0;
  }
  long n = rounds;
  printf("%g\n", rt_static(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n * 0.5, n * 2.0f));
  printf("%ld\n", rt_by_value((struct wide){{n, 2, 3, 4, 5}}).words[4]);
  printf("%Lg\n", rt_long_double(n));
  printf("%d\n", rt_tail_call(n) != 0);
  printf("%d\n", rt_recursive(n * 100));
  if (!setjmp(recover)) rt_jumps_out();
  long a = n, b = 2 * n, c = 3 * n, d = 5 * n;
  double sum = 0;
  for (int i = 0; i < rounds; i++) {
    int step = rt_leaf(i);
    a += step, b ^= a, c += b, d -= c, sum += d * 0.5;
  }
  printf("%ld %ld %ld %ld %g\n", a, b, c, d, sum);
}
