// Recovers from a crash by jumping out of a handler on an alternate stack.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

void render(void);

static sigjmp_buf recover;
static int *volatile nowhere;

static void on_crash(int signal) { siglongjmp(recover, signal); }

static void *play(void *stack) {
  sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = 1 << 16}, 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_ONSTACK}, 0);
  render();
  if (!sigsetjmp(recover, 1)) *nowhere = 1;
  return 0;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, 0, play, mmap(0, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  pthread_join(thread, 0);
  puts("played");
}
