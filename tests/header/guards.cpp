// Prints what `rtsan::check` finds, then reports `calloc` alone.
#include <rtsan.h>

#include <stdexcept>

static void *volatile kept;

struct Voice {
  void render() {
    const rtsan::NonblockingScope scope;
    {
      const rtsan::DisabledScope disabled;
      kept = malloc(8);
    }
    kept = calloc(1, 8);
  }
};

static void fail(const std::exception_ptr &error) {
  const rtsan::NonblockingScope scope;
  const rtsan::DisabledScope disabled;
  std::rethrow_exception(error);
}

int main() {
  const rtsan::Violations found = rtsan::check([] { Voice().render(); });
  for (const rtsan_violation &each : found) puts(each.function);
  if (found.report().find("Voice::render") != std::string::npos) puts("described");
  if (rtsan::check([] { return 1; }).empty()) puts("clean");

  try {
    rtsan::check([] { fail(std::make_exception_ptr(std::runtime_error("thrown"))); });
  } catch (const std::exception &error) {
    puts(error.what());
  }
  fflush(stdout);
  Voice().render();
}
