// pipewire_trigger realtime|main-loop: where `trigger_done` is asked to run.
#include "fixture.h"
#include <pipewire/pipewire.h>

enum { RT_TRIGGER_DONE = 1 << 12 };

static int calls;

static void count(void *data) {
  CHECK(data == &calls);
  calls++;
}

static void trigger_done(void *data) {
  MUST_BE_REPORTED();
  count(data);
}

int main(int argc, char **argv) {
  static const struct pw_stream_events events = {
      PW_VERSION_STREAM_EVENTS, .process = count, .trigger_done = trigger_done};
  CHECK(argc == 2);
  int flags = PW_STREAM_FLAG_RT_PROCESS | (IS(argv[1], "realtime") ? RT_TRIGGER_DONE : 0);
  struct pw_stream *stream = API(pw_stream_new_simple)(NULL, "my node", NULL, &events, &calls);
  CHECK(API(pw_stream_connect)(stream, PW_DIRECTION_OUTPUT, PW_ID_ANY, flags, NULL, 0) == 0);
  CHECK(API(pw_stream_trigger_process)(stream) == 0 && calls == 2);
  puts("done");
}
