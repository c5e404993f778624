// Our marks beside Clang's. It reports `load` alone.
#include <rtsan.h>
#include <sanitizer/rtsan_interface.h>

static void load() { RTSAN_BLOCKING(); }

static void render() noexcept [[clang::nonblocking]] {
  {
    RTSAN_DISABLED_SCOPE;
    load();
  }
  load();
}

int main() {
  {
    RTSAN_NONBLOCKING_SCOPE;
    __rtsan::ScopedDisabler disabler;
    puts("disabled");
  }
  render();
}
