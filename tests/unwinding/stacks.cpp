// Violates at the end of stacks of many shapes. Before each, prints the return addresses that libgcc
// finds from the same place, on one line.
#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <mutex>
#include <vector>

#define APART __attribute__((noinline))

extern "C" void __rtsan_realtime_enter(), __rtsan_realtime_exit(), __register_frame(void *);

static volatile int sink = 100;
static void *volatile escaped;

APART static void probe() {
  void *frames[256];
  int depth = backtrace(frames, 256);
  for (int frame = 1; frame < depth; frame++) printf("%p ", frames[frame]);
  puts("");
  __rtsan_realtime_enter();
  close(-1);
  __rtsan_realtime_exit();
  sink = 100;
}

APART static void with_alloca(void (*next)()) {
  escaped = alloca(sink);
  next();
  sink = 100;
}

APART static void realigned() {
  alignas(64) char vector[64];
  escaped = vector;
  with_alloca(probe);
  escaped = nullptr;
}

// GCC finds this frame's base through a pointer that it saves, and Clang keeps a third register.
APART static void realigned_with_alloca() {
  alignas(64) char vector[64];
  escaped = vector, escaped = alloca(sink);
  realigned();
  escaped = nullptr;
}

APART static void huge_frame() {
  char buffer[2 << 20];
  escaped = buffer;
  probe();
  escaped = nullptr;
}

APART __attribute__((cold)) static void rarely() { probe(), sink = 100; }

APART static void with_cold_part(int value) {
  if (__builtin_expect(value == 100, 0)) rarely(), printf("%.0d", value - 100), rarely();
  sink = value;
}

static int compare(const void *a, const void *b) {
  static int calls;
  if (++calls == 20) probe();
  return *(const char *)a - *(const char *)b;
}

struct Probing {
  ~Probing() { probe(), sink = 100; }
};

APART static void throwing() {
  Probing in_cleanup;
  if (sink) throw 1;
}

static volatile sig_atomic_t rung;

static void on_signal(int number) {
  if (number == SIGUSR1) raise(SIGUSR2);
  probe();
  rung = 1;
}

APART static void signals() {
  static char other_stack[1 << 18];
  stack_t stack = {other_stack, 0, sizeof other_stack};
  sigaltstack(&stack, nullptr);
  for (int number : {SIGUSR1, SIGUSR2, SIGALRM}) {
    struct sigaction action = {};
    action.sa_handler = on_signal;
    action.sa_flags = number == SIGUSR2 ? SA_ONSTACK : 0;
    sigaction(number, &action, nullptr);
  }
  raise(SIGUSR1);
  // These land on any instruction, of prologues, linkage tables and libc's assembly too.
  for (int round = 0; round < 40; round++) {
    rung = 0;
    ualarm(200 + round, 0);
    while (!rung) {
      with_alloca([] {
        char text[32];
        timeval now;
        gettimeofday(&now, nullptr);
        sink = 90 + snprintf(text, sizeof text, "%ld", now.tv_usec);
      });
    }
  }
  sink = 100;
}

APART static void coroutine() {
  static char stack[1 << 18];
  static ucontext_t outside, inside;
  getcontext(&inside);
  inside.uc_stack = {stack, 0, sizeof stack};
  inside.uc_link = &outside;
  makecontext(&inside, realigned, 0);
  swapcontext(&outside, &inside);
}

#ifdef __x86_64__
// Generated code with no frame pointer, whose unwind data only libgcc is told of.
APART static void generated() {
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
  ((void (*)(void (*)()))page)(realigned);
  sink = 100;
}
#endif

int main() {
  with_alloca(realigned_with_alloca);
  huge_frame();
  with_cold_part(sink);
  char letters[] = "the quick brown fox jumps over the lazy dog";
  qsort(letters, sizeof letters, 1, compare);
  std::vector<char> more(letters, letters + sizeof letters);
  std::sort(more.begin(), more.end(), [](char a, char b) {
    static int calls;
    if (++calls == 60) probe();
    return a < b;
  });
  try {
    throwing();
  } catch (int) {
    probe();
  }
  std::async(std::launch::async, realigned_with_alloca).get();
  signals();
  coroutine();
#ifdef __x86_64__
  generated();
#endif
  atexit(realigned);
}
