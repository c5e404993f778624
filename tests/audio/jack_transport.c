// jack_transport early|late|thread|freewheel|inactive: sets the transport's callbacks before or
// after activation. Only `late` and `thread` have anything else that is real-time.
#include "fixture.h"
#include <jack/jack.h>

static jack_client_t *client;
static int syncs, beats;
static _Atomic enum { PLAYING, QUIET, FREEWHEELING } phase;

static int ready(jack_transport_state_t state, jack_position_t *position, void *argument) {
  CHECK(state <= JackTransportStarting && position->frame_rate == 48000 && argument == &syncs);
  if (phase == PLAYING) MUST_BE_REPORTED();
  if (phase == FREEWHEELING) MUST_NOT_BE_REPORTED();
  COUNT(syncs);
  return 1;
}

static void beat(jack_transport_state_t state, jack_nframes_t frames, jack_position_t *position,
                 int is_new, void *argument) {
  CHECK(state <= JackTransportStarting && frames == 256 && position && (is_new || beats));
  CHECK(argument == &beats);
  if (phase == PLAYING) MUST_ALSO_BE_REPORTED();
  if (phase == FREEWHEELING) MUST_NOT_BE_REPORTED();
  COUNT(beats);
}

static int process(jack_nframes_t frames, void *argument) { return !frames || argument; }

static void *thread(void *argument) {
  while (jack_cycle_wait(client)) jack_cycle_signal(client, 0);
  return argument;
}

static void await_both(void) {
  int sync_goal = COUNT(syncs) + 1;
  jack_transport_locate(client, 0);
  AWAIT(syncs, sync_goal);
  int beat_goal = COUNT(beats) + 3;
  AWAIT(beats, beat_goal);
}

int main(int argc, char **argv) {
  client = jack_client_open("my client", JackNoStartServer, NULL);
  CHECK(argc == 2 && client);
  int late = IS(argv[1], "late");
  // jackd2 never runs a client that was activated with no real-time callback at all.
  if (late) CHECK(jack_set_process_callback(client, process, NULL) == 0);
  if (IS(argv[1], "thread")) CHECK(jack_set_process_thread(client, thread, NULL) == 0);
  CHECK(jack_set_sync_callback(client, NULL, NULL) == 0);
  if (late) CHECK(jack_activate(client) == 0);
  CHECK(jack_set_sync_callback(client, ready, &syncs) == 0);
  CHECK(jack_set_timebase_callback(client, 1, beat, &beats) == 0);
  if (!IS(argv[1], "inactive")) {
    CHECK(jack_activate(client) == 0);
    jack_transport_start(client);
    await_both();
  }
  if (IS(argv[1], "freewheel")) {
    phase = QUIET;
    CHECK(jack_set_freewheel(client, 1) == 0);
    await_both();
    phase = FREEWHEELING;
    await_both();
    phase = QUIET;
    await_both();
    CHECK(jack_set_freewheel(client, 0) == 0);
  }
  jack_transport_stop(client);
  CHECK(jack_client_close(client) == 0);
  puts("done");
}
