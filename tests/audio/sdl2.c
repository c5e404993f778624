// sdl2 device|same-spec|legacy
#include "fixture.h"
#include <SDL2/SDL.h>

static int cycles;

static void render(void *data, Uint8 *stream, int bytes) {
  CHECK(data == &cycles);
  memset(stream, 0, bytes);
  MUST_BE_REPORTED();
  COUNT(cycles);
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && API(SDL_Init)(SDL_INIT_AUDIO) == 0);
  static const SDL_AudioSpec constant = {.freq = 48000,
                                         .format = AUDIO_S16,
                                         .channels = 2,
                                         .samples = 512,
                                         .callback = render,
                                         .userdata = &cycles};
  SDL_AudioSpec spec = constant;
  SDL_AudioDeviceID device = 1;
  if (IS(argv[1], "legacy")) {
    CHECK(API(SDL_OpenAudio)(&spec, NULL) == 0);
  } else {
    device = API(SDL_OpenAudioDevice)(NULL, 0, IS(argv[1], "device") ? &constant : &spec, &spec, 0);
  }
  CHECK(device && spec.callback == render && spec.userdata == &cycles && spec.size == 2048);
  API(SDL_PauseAudioDevice)(device, 0);
  AWAIT(cycles, 3);
  API(SDL_Quit)();
  puts("done");
}
