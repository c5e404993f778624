/* Preloaded, this makes a context of the main thread, and with EVERY_THREAD of all the others. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

/* Weak, since a child may be given this library without the runtime. */
void __rtsan_realtime_enter(void) __attribute__((weak));

__attribute__((constructor, noinline)) static void enter(void) {
  if (__rtsan_realtime_enter) __rtsan_realtime_enter();
}

#ifdef EVERY_THREAD
struct start {
  void *(*function)(void *);
  void *argument;
};

static void *run(void *boxed) {
  struct start start = *(struct start *)boxed;
  enter();
  free(boxed);
  return start.function(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument) {
  __typeof__(pthread_create) *next = dlsym(RTLD_NEXT, "pthread_create");
  struct start *start = malloc(sizeof *start);
  if (!start) abort();
  *start = (struct start){function, argument};
  int error = next(thread, attributes, run, start);
  if (error) free(start);
  return error;
}
#endif
