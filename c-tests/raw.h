// A system call that goes round libc.
#include <sys/syscall.h>

static inline __attribute__((always_inline)) long raw(long number, long a, long b, long c, long d) {
  register long fourth __asm__("r10") = d;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
  return number;
}

// Is reported as `write`, and returns whether it was carried out.
#define RAW_SAY(text) (raw(SYS_write, 1, (long)(text), sizeof(text) - 1, 0) == sizeof(text) - 1)
