// What is absent without us is absent with us: newer libc functions, audio APIs and other tools.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include "hooks.h"

extern char jack_set_process_callback __attribute__((weak)), reallocf __attribute__((weak));

int main(void) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  void *libc = dlopen("libc.so.6", RTLD_NOW);
  const char *names[] = {"free_sized", "__isoc23_fscanf", "pidfd_spawn", "cfree", "__xstat", "stat", "malloc",
                         "jack_client_open", "jack_set_process_callback", "ladspa_descriptor", "clap_entry",
                         "RunningOnValgrind", "__asan_init", "mallocx", "_Znwm"};
  int wrong = &jack_set_process_callback || &reallocf;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    if (!dlsym(RTLD_DEFAULT, names[i]) != !dlsym(libc, names[i])) wrong = puts(names[i]);
  }
  return wrong;
}
