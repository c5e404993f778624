// portaudio default|chosen clean|guilty
#include "fixture.h"
#include <portaudio.h>

static int cycles, guilty;

static int render(const void *input, void *output, unsigned long frames,
                  const PaStreamCallbackTimeInfo *time, PaStreamCallbackFlags status, void *data) {
  (void)status;
  CHECK(!input && frames == 256 && time && data == &cycles);
  memset(output, 0, frames * sizeof(float));
  if (guilty) MUST_BE_REPORTED();
  COUNT(cycles);
  return paContinue;
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  guilty = IS(argv[2], "guilty");
  CHECK(API(Pa_Initialize)() == paNoError);
  PaStream *stream;
  const PaHostApiInfo *jack = API(Pa_GetHostApiInfo)(API(Pa_HostApiTypeIdToHostApiIndex)(paJACK));
  CHECK(jack);
  PaStreamParameters output = {jack->defaultOutputDevice, 1, paFloat32, 0.05, NULL};
  PaError error =
      IS(argv[1], "default")
          ? API(Pa_OpenDefaultStream)(&stream, 0, 1, paFloat32, 48000, 256, render, &cycles)
          : API(Pa_OpenStream)(&stream, NULL, &output, 48000, 256, 0, render, &cycles);
  CHECK(error == paNoError && API(Pa_StartStream)(stream) == paNoError);
  AWAIT(cycles, 3);
  CHECK(API(Pa_StopStream)(stream) == paNoError && API(Pa_Terminate)() == paNoError);
  puts("done");
}
