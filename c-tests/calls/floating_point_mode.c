// Audio code sets its own rounding, and may look at the exception flags; a report keeps both.
// Link: -lm
// Exactly: usleep
#include "hooks.h"
#include <fenv.h>
#include <unistd.h>
int main(void) {
  fesetround(FE_TOWARDZERO);
  feclearexcept(FE_ALL_EXCEPT);
  __rtsan_realtime_enter();
  usleep(1);
  __rtsan_realtime_exit();
  return fegetround() != FE_TOWARDZERO || fetestexcept(FE_ALL_EXCEPT);
}
