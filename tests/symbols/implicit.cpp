// The compiler writes the functions that allocate and free here.
#include <rtsan.h>

#include <string>
#include <vector>

struct Preset {
  std::string name = std::string(64, 'x');
  std::vector<float> gains = std::vector<float>(64);
};

Preset *volatile seen;

[[gnu::noinline]] void render(const Preset &preset) {
  RTSAN_NONBLOCKING_SCOPE;
  Preset copy = preset;
  seen = &copy;
  *seen = Preset();
  seen = nullptr;
}

int main() { render(Preset()); }
