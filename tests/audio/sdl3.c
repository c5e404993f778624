// sdl3 playback|recording|bound|postmix|unbound|own|other
#include "fixture.h"
#include <SDL3/SDL.h>

static int cycles;
static char buffer[1 << 16];
static __typeof__(&SDL_PutAudioStreamData) put;
static __typeof__(&SDL_GetAudioStreamData) get;

static void feed(void *data, SDL_AudioStream *stream, int additional, int total) {
  CHECK(data == &cycles && additional <= total && put(stream, buffer, additional));
  MUST_BE_REPORTED();
  COUNT(cycles);
}

// With `own` or `other`: the stream that the callback adjusts.
static SDL_AudioStream *adjusted;

#ifndef FETCH_FROM
static void adjust(void *data, SDL_AudioStream *own, int additional, int total) {
  SDL_AudioStream *stream = adjusted ? adjusted : own;
  SDL_AudioSpec spec;
  int count;
  CHECK(SDL_LockAudioStream(stream) && SDL_UnlockAudioStream(stream));
  CHECK(SDL_GetAudioStreamFormat(stream, &spec, NULL) && spec.freq == 48000);
  CHECK(SDL_SetAudioStreamFormat(stream, &spec, NULL) && SDL_GetAudioStreamProperties(stream));
  CHECK(!SDL_GetAudioStreamInputChannelMap(stream, &count));
  CHECK(!SDL_GetAudioStreamOutputChannelMap(stream, &count));
  CHECK(SDL_SetAudioStreamInputChannelMap(stream, NULL, 2));
  CHECK(SDL_SetAudioStreamOutputChannelMap(stream, NULL, 2));
  CHECK(SDL_SetAudioStreamGain(stream, 0.5f) && SDL_GetAudioStreamGain(stream) == 0.5f);
  CHECK(SDL_SetAudioStreamFrequencyRatio(stream, 2) &&
        SDL_GetAudioStreamFrequencyRatio(stream) == 2);
  CHECK(SDL_GetAudioStreamAvailable(stream) >= 0 && SDL_GetAudioStreamQueued(stream) >= 0);
  CHECK(SDL_PutAudioStreamDataNoCopy(stream, buffer, 64, NULL, NULL));
  CHECK(SDL_PutAudioStreamPlanarData(stream, (const void *[]){buffer, buffer}, 2, 16));
  CHECK(SDL_FlushAudioStream(stream) && SDL_ClearAudioStream(stream));
  CHECK(SDL_GetAudioStreamDevice(own) && SDL_SetAudioStreamGetCallback(own, adjust, data));
  feed(data, own, additional, total);
}
#else
#define adjust NULL
#endif

static void drain(void *data, SDL_AudioStream *stream, int additional, int total) {
  CHECK(data == &cycles && additional <= total && get(stream, buffer, sizeof buffer) >= 0);
  MUST_BE_REPORTED();
  COUNT(cycles);
}

static void postmix(void *data, const SDL_AudioSpec *spec, float *samples, int bytes) {
  CHECK(data == &cycles && spec->format == SDL_AUDIO_F32 && samples && bytes);
  MUST_BE_REPORTED();
  COUNT(cycles);
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && API(SDL_Init)(SDL_INIT_AUDIO));
  put = API(SDL_PutAudioStreamData);
  get = API(SDL_GetAudioStreamData);
  const SDL_AudioSpec spec = {SDL_AUDIO_S16, 2, 48000};
  const SDL_AudioDeviceID output = SDL_AUDIO_DEVICE_DEFAULT_PLAYBACK,
                          input = SDL_AUDIO_DEVICE_DEFAULT_RECORDING;
  if (IS(argv[1], "playback")) {
    CHECK(API(SDL_ResumeAudioStreamDevice)(
        API(SDL_OpenAudioDeviceStream)(output, &spec, feed, &cycles)));
  } else if (IS(argv[1], "own") || IS(argv[1], "other")) {
    if (IS(argv[1], "other")) adjusted = API(SDL_CreateAudioStream)(&spec, &spec);
    CHECK(API(SDL_ResumeAudioStreamDevice)(
        API(SDL_OpenAudioDeviceStream)(output, &spec, adjust, &cycles)));
  } else if (IS(argv[1], "recording")) {
    CHECK(API(SDL_ResumeAudioStreamDevice)(
        API(SDL_OpenAudioDeviceStream)(input, &spec, drain, &cycles)));
  } else if (IS(argv[1], "postmix")) {
    CHECK(API(SDL_SetAudioPostmixCallback)(API(SDL_OpenAudioDevice)(output, &spec), postmix,
                                           &cycles));
  } else {
    SDL_AudioStream *stream = API(SDL_CreateAudioStream)(&spec, &spec);
    CHECK(API(SDL_SetAudioStreamGetCallback)(stream, feed, &cycles));
    if (IS(argv[1], "bound"))
      CHECK(API(SDL_BindAudioStream)(API(SDL_OpenAudioDevice)(output, &spec), stream));
    else
      while (cycles < 3) CHECK(get(stream, buffer, 1024) == 1024);
  }
  AWAIT(cycles, 3);
  API(SDL_Quit)();
  puts("done");
}
