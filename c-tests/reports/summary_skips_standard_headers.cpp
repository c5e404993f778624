// The summary names the user's own line, not the standard library's.
// Reports: malloc|operator.new.*
// Output: SUMMARY: RealtimeSanitizer: unsafe-library-call \S*summary_skips_standard_headers.cpp:9(:\d+)? in render\(\)\n
// Lacks: SUMMARY[^\n]*/include/
#include "hooks.h"
#include <vector>
std::vector<float> samples;
[[gnu::noinline]] void render() {
  samples.push_back(0.5f);
}
int main() {
  __rtsan_realtime_enter();
  render();
  __rtsan_realtime_exit();
}
