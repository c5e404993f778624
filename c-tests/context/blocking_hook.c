// A function that says that it blocks is reported in a context, and only there.
// Exactly: refill
// Output: ERROR: RealtimeSanitizer: blocking-call\nCall to blocking function `refill` in real-time context!
// Output: SUMMARY: RealtimeSanitizer: blocking-call \S*blocking_hook.c:\d+
#include "hooks.h"
int main(void) {
  __rtsan_ensure_initialized();
  __rtsan_notify_blocking_call("set_up");
  __rtsan_realtime_enter();
  __rtsan_notify_blocking_call("refill");
  __rtsan_realtime_exit();
}
