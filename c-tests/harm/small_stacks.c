// A first report, with all its symbolizing, from the smallest thread stack and a small signal stack.
// Exactly: malloc usleep
// Output: in malloc .*in audio .*small_stacks.c:\d+.*in usleep .*in on_signal .*in main
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include "hooks.h"

void *volatile kept;

static void *audio(void *unused) {
  __rtsan_realtime_enter();
  kept = malloc(1);
  __rtsan_realtime_exit();
  return unused;
}

static void on_signal(int signal) {
  __rtsan_realtime_enter();
  usleep(signal);
  __rtsan_realtime_exit();
}

int main(void) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, sysconf(_SC_THREAD_STACK_MIN));
  if (pthread_create(&thread, &attributes, audio, 0) || pthread_join(thread, 0)) return 1;

  size_t guard = 64 << 10, size = 16 << 10;
  char *pages = mmap(0, guard + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, guard, PROT_NONE);
  sigaltstack(&(stack_t){.ss_sp = pages + guard, .ss_size = size}, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
  return raise(SIGUSR1);
}
