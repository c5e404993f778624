// A named function yields, its thread ends, and another thread resumes it.
// Compiler: gcc
// Options: realtime=^render
// Output: done 42
#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>
static ucontext_t scheduler, job;
static char stack[256 << 10];
static volatile int sum;
__attribute__((noipa)) int render_job(void) { swapcontext(&job, &scheduler); return 42; }
__attribute__((noipa)) void render_other(void) { sum = 0, sum = 0; }
static void fiber(void) { sum = render_job(); swapcontext(&job, &scheduler); }
static void *worker(void *unused) { render_other(); swapcontext(&scheduler, &job); return unused; }
int main(void) {
  getcontext(&job);
  job.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&job, fiber, 0);
  for (int i = 0; i < 2; i++) {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
  }
  printf("done %d\n", sum);
}
