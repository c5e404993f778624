// A function that only a later glibc has must not seem to be there, and one that is there must.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <string.h>
#include "hooks.h"

static const char *const since[][2] = {
    {"reallocarray", "2.26"}, {"getdents64", "2.30"},      {"stat", "2.33"},         {"close_range", "2.34"},
    {"getaddrinfo_a", "2.34"}, {"_dl_find_object", "2.35"}, {"arc4random", "2.36"},
    {"__isoc23_fscanf", "2.38"}, {"pidfd_spawn", "2.39"},   {"free_sized", "2.43"},
};

extern void free_sized(void *, size_t) __attribute__((weak));

static int is_wrong(const char *name, const char *version, int found) {
  int wrong = found != (strverscmp(gnu_get_libc_version(), version) >= 0);
  if (wrong) printf("%s seems %s\n", name, found ? "present" : "absent");
  return wrong;
}

int main(void) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  int wrong = is_wrong("weak free_sized", "2.43", free_sized != 0);
  for (size_t i = 0; i < sizeof since / sizeof *since; i++)
    wrong |= is_wrong(since[i][0], since[i][1], dlsym(RTLD_DEFAULT, since[i][0]) != 0);
  return wrong;
}
