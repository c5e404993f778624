// Frames with no unwind data, with wrong unwind data and in generated code end a stack, not the program.
// Processor: x86_64
// Exactly: usleep sleep sched_yield
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "hooks.h"

typedef void Caller(int argument, void *function);
Caller without_data, with_wrong_data;
__asm__(
    ".text\n"
    "without_data: push %rbp; mov $0xdead0000, %ebp; call *%rsi; pop %rbp; ret\n"
    "with_wrong_data: .cfi_startproc; push %rbp; .cfi_def_cfa %rbp, 16; mov $0x1000, %ebp; call *%rsi; pop %rbp; ret\n"
    ".cfi_endproc\n");

int main(void) {
  void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Caller *generated = memcpy(page, (void *)without_data, 16);
  __rtsan_realtime_enter();
  for (volatile int again = 0; again < 3; again++) {
    without_data(1, usleep);
    with_wrong_data(0, sleep);
    generated(0, sched_yield);
  }
  __rtsan_realtime_exit();
}
