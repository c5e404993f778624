#include "synth.h"

#include <rtsan.h>
#include <stdlib.h>

void synth_load(struct synth *synth, size_t size) {
  RTSAN_BLOCKING();
  free(synth->table);
  synth->table = calloc(size, sizeof *synth->table);
  synth->size = size;
}

void synth_render(struct synth *synth, float *block, size_t frames) {
  RTSAN_NONBLOCKING_SCOPE;
  if (!synth->table) synth_load(synth, 1024); /* The bug: loading on first use. */
  for (size_t i = 0; i < frames; i++) block[i] = synth->table[synth->position++ % synth->size];
}
