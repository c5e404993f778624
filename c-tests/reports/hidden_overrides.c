// A program's own defaults and summary function count, though it does not export them.
// Flags: -fvisibility=hidden
// Exactly: usleep
// Output: Total error count: 1
// Output: own SUMMARY
#include <sched.h>
#include <stdio.h>
#include <unistd.h>
#include "hooks.h"

const char *__rtsan_default_options(void) { return "print_stats_on_exit=true"; }
const char *__rtsan_default_suppressions(void) { return "function-name-matches:sched_yield"; }
void __sanitizer_report_error_summary(const char *summary) { printf("own %s\n", summary); }

int main(void) {
  __rtsan_realtime_enter();
  sched_yield();
  usleep(1);
  __rtsan_realtime_exit();
}
