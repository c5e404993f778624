// Each kind of instruction that depends on where it is can start a patched function.
// Processor: aarch64
// Options: realtime=^rt_
// Exactly: usleep
// Output: 41 41 -2 -2 4294967294 1.5 2.5 3.5 9 \| 5 6 \| 5 6 \| 5 6 \| 7 9 0\n
#include <stdio.h>
#include <unistd.h>

#define FUNCTION(name, body) \
  __asm__(".text\n.balign 16\n.type " #name ",@function\n" #name ":\n.cfi_startproc\n" body \
          "\n.cfi_endproc\n.size " #name ",.-" #name)
#define FIVE_OR_SIX "mov w0,5\nret\n1:mov w0,6\nret"

int counter = 41;
int naps(void) { return usleep(0) + 7; }

int rt_page(void), rt_address(void), rt_prefetch(void), rt_zero(int), rt_bit(long), rt_jumps(void);
int rt_loops_to_start(int *), rt_only_returns(int), compares(int);
long rt_literal(void), rt_signed(void), rt_unsigned(void);
float rt_float(void);
double rt_double(void), rt_vector(void);

FUNCTION(rt_page, "adrp x3,counter\nldr w0,[x3,:lo12:counter]\nret");
__asm__(".text\nbehind: .byte 0,41,0,0");
FUNCTION(rt_address, "adr x5,behind+1\nldrb w0,[x5]\nret");
FUNCTION(rt_literal, "ldr x0,1f\nret\n1:.quad -2");
FUNCTION(rt_signed, "ldrsw x0,1f\nret\n1:.long -2,1");
FUNCTION(rt_unsigned, "ldr w0,1f\nret\n1:.long -2,1");
FUNCTION(rt_float, "ldr s0,1f\nret\n1:.float 1.5");
FUNCTION(rt_double, "ldr d0,1f\nret\n1:.double 2.5");
FUNCTION(rt_vector, "ldr q1,1f\nmov d0,v1.d[1]\nret\n.balign 16\n1:.double 0,3.5");
FUNCTION(rt_prefetch, "prfm pldl1keep,1f\n1:mov w0,9\nret");
FUNCTION(rt_zero, "cbz w0,1f\n" FIVE_OR_SIX);
FUNCTION(rt_bit, "tbz x0,40,1f\n" FIVE_OR_SIX);
FUNCTION(rt_always, "b.al 1f\n" FIVE_OR_SIX);
FUNCTION(compares, "cbz w0,rt_always\nmov w0,5\nret");
FUNCTION(rt_jumps, "b naps");
FUNCTION(rt_loops_to_start, "1:ldr w1,[x0]\nsub w1,w1,1\nstr w1,[x0]\ncmp w1,9\nb.gt 1b\nmov w0,w1\nret");
FUNCTION(rt_only_returns, "ret");

int main(void) {
  int rounds = 1000;
  printf("%d %d %ld %ld %ld ", rt_page(), rt_address(), rt_literal(), rt_signed(), rt_unsigned());
  printf("%g %g %g %d | ", rt_float(), rt_double(), rt_vector(), rt_prefetch());
  printf("%d %d | %d %d | %d %d | ", rt_zero(1), rt_zero(0), rt_bit(1L << 40), rt_bit(1), compares(1), compares(0));
  printf("%d %d %d\n", rt_jumps(), rt_loops_to_start(&rounds), rt_only_returns(0));
}
