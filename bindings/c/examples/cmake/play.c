#include "synth.h"

/* With any argument, it forgets to load the table. */
int main(int argc, char **argv) {
  static struct synth synth;
  float block[64];
  (void)argv;
  if (argc == 1) synth_load(&synth, 1024);
  synth_render(&synth, block, 64);
  return 0;
}
