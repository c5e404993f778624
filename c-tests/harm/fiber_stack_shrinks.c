// A fiber's stack is unmapped, and a later fiber with a smaller one in its place repeats a violation
// at the same stack pointer. Nothing is read above the smaller stack.
// Processor: x86_64
// Reports: getrandom
// Output: done
#include <alloca.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include "hooks.h"

enum { KIB = 1024 };
static char *stack;

// Calls `function` on the stack that ends at `top`, where unwind data says that the frames end.
void run_on(char *top, void (*function)(void));
__asm__(".text; run_on: .cfi_startproc; .cfi_undefined rip\n"
        "push %rbx; mov %rsp, %rbx; mov %rdi, %rsp; call *%rsi; mov %rbx, %rsp; pop %rbx; ret\n"
        ".cfi_endproc");

__attribute__((noinline)) static void process(void) {
  char noise;
  __rtsan_realtime_enter();
  volatile ssize_t got = getrandom(&noise, 1, 0);
  (void)got;
  __rtsan_realtime_exit();
}

static void fiber(void) {
  char *volatile room = alloca((char *)__builtin_frame_address(0) - (stack + 32 * KIB));
  process();
  (void)room;
}

int main(void) {
  stack = mmap(0, 128 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  run_on(stack + 128 * KIB, fiber);
  mprotect(stack + 64 * KIB, 64 * KIB, PROT_NONE);
  run_on(stack + 64 * KIB, fiber);
  puts("done");
}
