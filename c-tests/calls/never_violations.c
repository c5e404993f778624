// What cannot block is not reported, though some of it enters the kernel.
// Flags: -fno-builtin
// Link: -lm
#define _GNU_SOURCE
#include "hooks.h"
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>
volatile double sink;
int main(void) {
  pthread_mutex_t mutex;
  pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
  pthread_spinlock_t spin;
  pthread_key_t key;
  mtx_t mtx;
  sem_t sem;
  struct timespec now;
  struct timeval today;
  char text[64];
  unsigned seed = 1;
  int number;
  pthread_key_create(&key, NULL);

  __rtsan_realtime_enter();
  pthread_mutex_init(&mutex, NULL), pthread_spin_init(&spin, 0), mtx_init(&mtx, mtx_plain);
  sem_init(&sem, 0, 0);
  sink = pthread_mutex_trylock(&mutex) + pthread_rwlock_tryrdlock(&rwlock) + mtx_trylock(&mtx);
  sink = pthread_spin_trylock(&spin) + pthread_spin_unlock(&spin) + ftrylockfile(stdin);
  sem_post(&sem), sem_trywait(&sem), sem_getvalue(&sem, &number);
  clock_gettime(CLOCK_MONOTONIC, &now), clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  clock_getres(CLOCK_MONOTONIC, &now), gettimeofday(&today, NULL), time(NULL), clock();
  sink = getpid() + getppid() + getuid() + geteuid() + getgid() + sched_getcpu();
#if __GLIBC_PREREQ(2, 30)
  sink = gettid();
#endif
  snprintf(text, sizeof text, "%d %s %.3f", 12, "notes", 0.5);
  sink = sscanf(text, "%d", &number) + strtod("0.25", NULL) + atoi(text) + strlen(text);
  sink = rand_r(&seed) + drand48() + sin(sink) + pow(2, 0.5) + !getenv("HOME");
  pthread_setspecific(key, text);
  sink = !pthread_getspecific(key) + pthread_equal(pthread_self(), pthread_self());
  __rtsan_realtime_exit();
}
