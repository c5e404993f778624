#ifndef SYNTH_H
#define SYNTH_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct synth {
  float *table;
  size_t size, position;
};

void synth_load(struct synth *synth, size_t size);
void synth_render(struct synth *synth, float *block, size_t frames);

#ifdef __cplusplus
}
#endif

#endif
