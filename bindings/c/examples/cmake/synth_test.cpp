#include "synth.h"

#include <rtsan.h>

#include <iostream>

int main() {
  static synth synth;
  float block[64];

  const auto first = rtsan::check([&] { synth_render(&synth, block, 64); });
  const auto later = rtsan::check([&] { synth_render(&synth, block, 64); });

  std::cerr << later.report();
  return first.count("synth_load") == 1 && later.empty() ? 0 : 1;
}
