/* Valid as C99 and as C++11. It reports `malloc`, `load`, `calloc` and `realloc`, in that order,
 * and never `strdup`. */
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <rtsan.h>

static void *volatile kept;
static const char *volatile text = "text";
static volatile int yes = 1;

static void unchecked(void) { kept = strdup(text); }

static void load(void) { RTSAN_BLOCKING(); }

/* C forbids such a function to call a static one. */
inline void externally_inline(void) { RTSAN_NONBLOCKING_SCOPE; }

static int leave_by_return(void) {
  RTSAN_NONBLOCKING_SCOPE;
  if (yes) return 1;
  return 0;
}

static void leave_by_jumps(void) {
  while (yes) {
    RTSAN_NONBLOCKING_SCOPE;
    if (yes) break;
  }
  unchecked();
  for (int i = 0; i < 2; i++) {
    RTSAN_NONBLOCKING_SCOPE;
    if (yes) continue;
  }
  unchecked();
  {
    RTSAN_NONBLOCKING_SCOPE;
    if (yes) goto out;
  }
out:
  unchecked();
}

#define TWICE_ON_A_LINE RTSAN_DISABLED_SCOPE; { RTSAN_DISABLED_SCOPE; }

static void render(void) {
  RTSAN_NONBLOCKING_SCOPE;
  {
    TWICE_ON_A_LINE
    unchecked();
    load();
  }
  leave_by_return();
  load();
  kept = calloc(1, 8);
}

__attribute__((constructor(101))) static void first_constructor(void) {
  RTSAN_NONBLOCKING_SCOPE;
  kept = malloc(8);
}

__attribute__((destructor)) static void destructor(void) {
  RTSAN_NONBLOCKING_SCOPE;
  kept = realloc(kept, 64);
}

int main(void) {
#ifndef LLVM_RUNTIME /* It leaves both set. */
  if (errno != 0) return 1;
  if (dlerror()) return 2;
#endif
  leave_by_return();
  unchecked();
  leave_by_jumps();
  load();
  render();
  unchecked();
  return 0;
}
