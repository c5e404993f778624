// Many stacks, through the standard library, from two lines of a template.
#include <rtsan.h>

#include <map>
#include <memory>
#include <tuple>
#include <vector>

template <class Sample>
struct Bank {
  std::vector<Sample> buffer;
  std::map<int, std::shared_ptr<Sample>> notes;

  void note(int block) {
    // Only in the second block.
    buffer.reserve(block ? 64 : 0);
    notes[block % 2] = std::make_shared<Sample>();
  }
};

int main() {
  std::tuple<Bank<float>, Bank<double>, Bank<int>> banks;
  for (int block = 0; block < 200; block++) {
    RTSAN_NONBLOCKING_SCOPE;
    std::apply([&](auto &...bank) { (bank.note(block), ...); }, banks);
  }
}
