// Allocates in real-time code, under several frames of the standard library.
#include <map>
#include <rtsan.h>
#include <vector>

std::map<int, std::vector<float>> voices;

__attribute__((noinline)) void process(int voice) {
  RTSAN_NONBLOCKING_SCOPE;
  voices[voice].push_back(1);
}

int main(int argc, char **) { process(argc); }
