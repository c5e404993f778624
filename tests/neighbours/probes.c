/* Asks whether a sanitizer is present, as libFuzzer and Abseil do. It links none. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define EACH(DO) \
  DO(__sanitizer_set_death_callback) \
  DO(__sanitizer_set_report_path) \
  DO(__sanitizer_print_stack_trace) \
  DO(__sanitizer_report_error_summary)

#define DECLARE(name) void name(void) __attribute__((weak));
EACH(DECLARE)

#define PROBE(name) \
  printf("%d%d%d%d ", !!name, !!dlsym(RTLD_DEFAULT, #name), !!dlsym(RTLD_NEXT, #name), \
         !!dlsym(dlopen(NULL, RTLD_NOW), #name));

__attribute__((constructor)) void render(void) {
  EACH(PROBE)
  printf("%d\n", !!dlerror());
}
