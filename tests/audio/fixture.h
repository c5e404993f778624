// What the hosts, clients and plugins here share.
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                      \
      _exit(1);                                                                                    \
    }                                                                                              \
  } while (0)

// Harmless violations, one call each, so that a report's name tells who made it.
#define MUST_BE_REPORTED() CHECK(usleep(0) == 0)
#define MUST_ALSO_BE_REPORTED() CHECK(access("/", F_OK) == 0)
#define MUST_NOT_BE_REPORTED() CHECK(sleep(0) == 0)

#define IS(a, b) (strcmp(a, b) == 0)

// A count that callbacks raise and the main thread waits on.
#define COUNT(counter) __atomic_add_fetch(&(counter), 1, __ATOMIC_SEQ_CST)
#define AWAIT(counter, goal)                                                                       \
  while (__atomic_load_n(&(counter), __ATOMIC_SEQ_CST) < (goal)) usleep(1000)

static inline void *load(const char *path, int flags) {
  void *library = dlopen(path, flags);
  if (!library) fprintf(stderr, "%s\n", dlerror());
  CHECK(library);
  return library;
}

// A function of the API: linked, or fetched from the library FETCH_FROM as a binding would.
#ifdef FETCH_FROM
#define API(name) ((__typeof__(&name))dlsym(load(FETCH_FROM, RTLD_NOW), #name))
#else
#define API(name) name
#endif
