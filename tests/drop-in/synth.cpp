// Each argument names a callback to run. It knows nothing of us: only Clang's attributes and headers.
#include <pthread.h>
#include <sanitizer/rtsan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// LLVM 22 declares it, but its runtime lacks it.
#pragma weak __sanitizer_print_stack_trace

#define CALLBACK(name) [[gnu::noinline]] void name() noexcept [[clang::nonblocking]]

void *volatile kept;
volatile int after; // keeps calls from being tail calls

#ifdef DEFAULT_OPTIONS
extern "C" const char *__rtsan_default_options() { return DEFAULT_OPTIONS; }
#endif
#ifdef DEFAULT_SUPPRESSIONS
extern "C" const char *__rtsan_default_suppressions() { return DEFAULT_SUPPRESSIONS; }
#endif
#ifdef OWN_SUMMARY
extern "C" void __sanitizer_report_error_summary(const char *summary) {
  fprintf(stderr, "program: got %s\n", summary);
}
#endif

namespace synth {
[[gnu::noinline]] void grow() { kept = malloc(8), after = 1; }
[[gnu::always_inline]] inline void rest() { usleep(1), after = 1; }
[[gnu::noinline]] void load_sample(int note) [[clang::blocking]] { after = note; }
[[gnu::noinline]] void load_bank() [[clang::blocking]] { grow(), after = 1; }
}

CALLBACK(clean) { free(kept), after = 1; }
CALLBACK(allocates) { synth::grow(), after = 1; }
CALLBACK(sleeps) { synth::rest(), after = 1; }
CALLBACK(blocks) { synth::load_sample(after), after = 1; }
CALLBACK(blocks_and_allocates) { synth::load_bank(), after = 1; }
CALLBACK(nests) { allocates(), synth::rest(), after = 1; }
CALLBACK(calls_the_kernel) { after = syscall(SYS_close, -1); }
CALLBACK(repeats) {
  for (volatile int i = 0; i < 5; i = i + 1) synth::grow();
}
CALLBACK(locks) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex), after = 1;
}
CALLBACK(disables) {
  {
    __rtsan::ScopedDisabler outer;
    { __rtsan::ScopedDisabler inner; }
    allocates(), blocks();
  }
  __rtsan_disable(), synth::grow(), __rtsan_enable();
  synth::rest();
}

[[gnu::noinline]] void prints_stack() { __sanitizer_print_stack_trace(), after = 1; }
CALLBACK(prints_stack_in_context) { prints_stack(), after = 1; }
void sets_death_callback() { __sanitizer_set_death_callback([] { usleep(100000), fputs("program: dying\n", stderr); }); }
void sets_report_path() { __sanitizer_set_report_path("log"); }
void reports_to_stdout() { __sanitizer_set_report_path("stdout"); }
void prints_summary() { __sanitizer_report_error_summary("SUMMARY: of the program's own"); }
void fails() { exit(3); }
void starts_thread() {
  pthread_t thread;
  pthread_create(&thread, nullptr, [](void *unused) { return allocates(), unused; }, nullptr);
  pthread_join(thread, nullptr);
}

int main(int, char **argv) {
#define RUN(name) if (!strcmp(*argv, #name)) name()
  while (*++argv) {
    RUN(clean); RUN(allocates); RUN(sleeps); RUN(blocks); RUN(blocks_and_allocates); RUN(nests);
    RUN(calls_the_kernel); RUN(repeats); RUN(locks); RUN(disables); RUN(prints_stack);
    RUN(prints_stack_in_context); RUN(sets_death_callback); RUN(sets_report_path);
    RUN(reports_to_stdout); RUN(prints_summary); RUN(fails); RUN(starts_thread);
  }
  fputs("program: finished\n", stderr);
}
