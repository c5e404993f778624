// First instructions that are hard to move, and vector arguments that libc would clear.
#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FUNCTION(name, body) \
  __asm__(".text\n.type " #name ",@function\n" #name ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name)

int counter = 40;
int naps(void) { return usleep(0) + 7; }

int rt_calls_at_once(void), rt_reads_by_rip(void), rt_branches_at_once(int), rt_loops_to_start(int), rt_loops_to_second(int);
void too_short(void);
FUNCTION(rt_calls_at_once, "push %rax\n.cfi_def_cfa_offset 16\ncall naps\npop %rcx\n.cfi_def_cfa_offset 8\nret");
FUNCTION(rt_reads_by_rip, "mov counter(%rip),%eax\nadd $2,%eax\nret");
FUNCTION(rt_branches_at_once, "test %edi,%edi\njz 1f\nmov $5,%eax\nret\n1:mov $6,%eax\nret");
FUNCTION(rt_loops_to_start, "1:sub $1,%edi\ncmp $9,%edi\njg 1b\nmov %edi,%eax\nret");
FUNCTION(rt_loops_to_second, "xor %eax,%eax\n1:add %edi,%eax\ndec %edi\njnz 1b\nret");
FUNCTION(too_short, "ret");
FUNCTION(neighbour, "mov $1,%eax\nret");

__attribute__((noinline, target("avx"))) __m256 rt_wide(__m256 a, __m256 b) { return _mm256_add_ps(a, b); }

__attribute__((noinline, target("avx"))) float upper_lane(float x) {
  return rt_wide(_mm256_set1_ps(x), _mm256_set1_ps(2 * x))[7];
}

int main(int argc, char **argv) {
  (void)argv;
  // First, so that the thread's whole set-up runs with the arguments in their registers.
  printf("%g ", __builtin_cpu_supports("avx") ? upper_lane(argc) : 3);
  too_short();
  printf("%d %d %d %d %d %d\n", rt_calls_at_once(), rt_reads_by_rip(), rt_branches_at_once(1), rt_branches_at_once(0),
         rt_loops_to_start(1000), rt_loops_to_second(4));
}
