// jack_client callback|thread [freewheel|own-freewheel LADSPA_LIBRARY]
#include "fixture.h"
#include <jack/jack.h>
#include <ladspa.h>

static jack_client_t *client;
static int cycles, slow_cycles, slow, changes;
static const LADSPA_Descriptor *plugin;
static LADSPA_Handle instance;

static int process(jack_nframes_t frames, void *argument) {
  CHECK(frames == 256 && argument == &client);
  if (!plugin) {
    MUST_BE_REPORTED();
  } else if (__atomic_load_n(&slow, __ATOMIC_SEQ_CST) == 1) {
    MUST_NOT_BE_REPORTED();
    plugin->run(instance, 480);
    COUNT(slow_cycles);
    if (slow_cycles == 3) COUNT(slow);
  } else if (__atomic_load_n(&slow, __ATOMIC_SEQ_CST) == 3) {
    MUST_ALSO_BE_REPORTED();
  }
  COUNT(cycles);
  return 0;
}

static int replaced(jack_nframes_t frames, void *argument) {
  return frames || argument ? _exit(1), 1 : 0;
}

static void *thread(void *argument) {
  __typeof__(&jack_cycle_wait) wait = API(jack_cycle_wait);
  __typeof__(&jack_cycle_signal) signal = API(jack_cycle_signal);
  MUST_NOT_BE_REPORTED();
  for (;;) signal(client, process(wait(client), argument));
  return NULL;
}

static void freewheel(int starting, void *argument) {
  CHECK(argument == &changes && starting == (changes == 0));
  COUNT(changes);
}

static void await_cycles(void) {
  int goal = COUNT(cycles) + 3;
  AWAIT(cycles, goal);
}

int main(int argc, char **argv) {
  client = API(jack_client_open)("my client", JackNoStartServer, NULL);
  CHECK(client);
  int own = argc > 2 && IS(argv[2], "own-freewheel");
  if (own) CHECK(API(jack_set_freewheel_callback)(client, freewheel, &changes) == 0);
  if (IS(argv[1], "thread")) {
    CHECK(API(jack_set_process_thread)(client, thread, &client) == 0);
  } else {
    CHECK(API(jack_set_process_callback)(client, replaced, NULL) == 0);
    CHECK(API(jack_set_process_callback)(client, NULL, NULL) == 0);
    CHECK(API(jack_set_process_callback)(client, process, &client) == 0);
  }
  if (argc > 2) {
    plugin = ((LADSPA_Descriptor_Function)dlsym(load(argv[3], RTLD_NOW), "ladspa_descriptor"))(123);
    instance = plugin->instantiate(plugin, 48000);
    plugin->activate(instance);
  }
  // PipeWire only runs a client that is linked.
  jack_port_t *port =
      API(jack_port_register)(client, "out", JACK_DEFAULT_AUDIO_TYPE, JackPortIsOutput, 0);
  CHECK(port && API(jack_activate)(client) == 0);
  const char **sinks = API(jack_get_ports)(client, NULL, JACK_DEFAULT_AUDIO_TYPE, JackPortIsInput);
  CHECK(sinks && API(jack_connect)(client, API(jack_port_name)(port), sinks[0]) == 0);
  await_cycles();

  if (plugin) {
    CHECK(API(jack_set_freewheel)(client, 1) == 0);
    await_cycles();
    COUNT(slow);
    AWAIT(slow, 2);
    CHECK(API(jack_set_freewheel)(client, 0) == 0);
    await_cycles();
    COUNT(slow);
    await_cycles();
    if (own) AWAIT(changes, 2);
  }
  CHECK(API(jack_client_close)(client) == 0);
  puts("done");
}
