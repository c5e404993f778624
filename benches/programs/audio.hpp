// Between the audio host and the mock library that is every plugin and every audio API at once.
#pragma once

#include "bench.h"
#include "vst3.hpp"
#include <SDL2/SDL_audio.h>
#include <clap/entry.h>
#include <clap/plugin-factory.h>
#include <jack/jack.h>
#include <ladspa.h>
#include <lv2/core/lv2.h>
#include <pipewire/stream.h>
#include <portaudio.h>

enum { FRAMES = 64, RATE = 48000, BYTES = FRAMES * 8 };

extern "C" {
extern bool proving;
// Makes the API that was last given a callback call it once.
extern void (*cycle)();

IPluginFactory *GetPluginFactory();

// SDL3's header cannot be included beside SDL2's.
struct Sdl3Spec {
  int format, channels, frequency;
};
using Sdl3Callback = void(void *data, void *stream, int additional, int total);
void *SDL_OpenAudioDeviceStream(uint32_t device, const Sdl3Spec *, Sdl3Callback *, void *data);
}

// Fits any callback's type. It does nothing, until it is asked for proof that it is checked.
template <class Result, class... Arguments> Result callback(Arguments...) {
  if (proving) MUST_BE_REPORTED();
  return Result();
}
