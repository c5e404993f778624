// libgcc holds its lock of registered code while a throw allocates, so we must not ask it for a stack.
// Processor: x86_64
// Reports: malloc pthread_mutex_lock
// Output: caught
#include <sys/mman.h>
#include <cstdio>
#include <cstring>
#include "hooks.h"

extern "C" void __register_frame(void *);

static void fail() { throw 1; }

int main() {
  // sub rsp, 24; call rdi; add rsp, 24; ret
  const unsigned char code[] = {0x48, 0x83, 0xec, 24, 0xff, 0xd7, 0x48, 0x83, 0xc4, 24, 0xc3};
  void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  mprotect(page, 4096, PROT_READ | PROT_EXEC);
  static struct {
    unsigned char common[24] = {20, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1};
    unsigned length = 28, back_to_common = 28;
    void *start = nullptr;
    size_t size = sizeof code;
    unsigned char rows[8] = {0x44, 0x0e, 32, 0x46, 0x0e, 8};
    unsigned end = 0;
  } data;
  data.start = page;
  __register_frame(&data);
  bool caught = false;
  __rtsan_realtime_enter();
  try {
    ((void (*)(void (*)()))page)(fail);
  } catch (int) {
    caught = true;
  }
  __rtsan_realtime_exit();
  if (caught) puts("caught");
}
