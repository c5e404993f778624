// SVE's vectors and predicates reach a patched function whole, and so does its result.
// Processor: aarch64
// Feature: sve
// Options: realtime=^rt_
// Output: whole
#include <stdio.h>
#include "hooks.h"

// In assembly, which fixes the registers that hold the vectors.
__asm__(".arch_extension sve\n"
        ".text\n"
        ".type rt_adds,@function\n"
        "rt_adds: add z0.s,p0/m,z0.s,z1.s\n"
        "  ret\n"
        ".size rt_adds,.-rt_adds\n"
        "lanes_wrong: stp x29,x30,[sp,-16]!\n"
        "  ptrue p0.s\n"
        "  mov z0.s,3\n"
        "  mov z1.s,4\n"
        "  bl rt_adds\n"
        "  ptrue p1.s\n"
        "  cmpne p0.s,p1/z,z0.s,7\n"
        "  cntp x0,p1,p0.s\n"
        "  ldp x29,x30,[sp],16\n"
        "  ret\n");
long lanes_wrong(void);

int main(void) {
  long wrong = lanes_wrong() + lanes_wrong();
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  puts(wrong ? "cut short" : "whole");
}
