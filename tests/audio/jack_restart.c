// Restarts its engine as a DAW does: stops while freewheeling, resumes with another callback, and
// then does it all again with a new client.
#include "fixture.h"
#include <jack/jack.h>

static int cycles;

static int before(jack_nframes_t frames, void *argument) {
  CHECK(frames && argument == before);
  MUST_BE_REPORTED();
  return COUNT(cycles), 0;
}

static int after(jack_nframes_t frames, void *argument) {
  CHECK(frames && argument == after);
  MUST_ALSO_BE_REPORTED();
  return COUNT(cycles), 0;
}

static void play(jack_client_t *client, JackProcessCallback process) {
  CHECK(API(jack_set_process_callback)(client, process, process) == 0);
  int goal = COUNT(cycles) + 3;
  CHECK(API(jack_activate)(client) == 0);
  AWAIT(cycles, goal);
}

static void session(const char *name) {
  jack_client_t *client = API(jack_client_open)(name, JackNoStartServer, NULL);
  CHECK(client);
  play(client, before);
  CHECK(API(jack_set_freewheel)(client, 1) == 0 && API(jack_deactivate)(client) == 0);
  CHECK(API(jack_set_freewheel)(client, 0) == 0);
  play(client, after);
  CHECK(API(jack_client_close)(client) == 0);
}

int main(void) {
  session("first");
  session("second");
  puts("done");
}
