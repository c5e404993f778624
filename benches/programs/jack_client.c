// jack_client SECONDS: makes 100 violations in every cycle. Prints the number of distinct ones,
// whether it had real-time priority, and then each callback's wall and CPU time in nanoseconds.
#include "stacks.h"
#include <jack/jack.h>
#include <pthread.h>

enum { FRAMES = 64, CYCLES_A_SECOND = 48000 / FRAMES, PAIRS = 50, CYCLES_A_NEW_STACK = 75 };

static struct { double wall, cpu; } *times;
static int capacity, cycles, has_priority;
static unsigned stacks = PAIRS - 1;

// The attribute is for LLVM. Without -fsanitize=realtime it does nothing, and rtsan-run finds the callback.
NOINLINE static void render(void) __attribute__((nonblocking)) {
  if (cycles % CYCLES_A_NEW_STACK == 0) stacks++;
  ROLLED for (unsigned pair = 0; pair < PAIRS; pair++) left(16, pair ? pair : stacks);
}

static int process(jack_nframes_t frames, void *unused) {
  CHECK(frames == FRAMES && !unused);
  if (cycles == capacity) return 0;
  double wall = clock_ns(CLOCK_MONOTONIC), cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  render();
  times[cycles].cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu;
  times[cycles].wall = clock_ns(CLOCK_MONOTONIC) - wall;
  cycles++;
  return 0;
}

static void ask_for_priority(void *granted) {
  struct sched_param priority = {.sched_priority = 10};
  *(int *)granted = pthread_setschedparam(pthread_self(), SCHED_FIFO, &priority) == 0;
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  int seconds = atoi(argv[1]);
  capacity = seconds * CYCLES_A_SECOND;
  CHECK((times = malloc(capacity * sizeof *times)));
  memset(times, 1, capacity * sizeof *times); // So that no callback takes its page faults.

  jack_client_t *client = jack_client_open("bench", JackNoStartServer, NULL);
  CHECK(client && jack_set_thread_init_callback(client, ask_for_priority, &has_priority) == 0);
  CHECK(jack_set_process_callback(client, process, NULL) == 0 && jack_activate(client) == 0);
  sleep(seconds);
  CHECK(jack_deactivate(client) == 0 && jack_client_close(client) == 0 && cycles > 0);

  printf("%u %d\n", 2 * stacks, has_priority);
  for (int cycle = 0; cycle < cycles; cycle++) printf("%.0f %.0f\n", times[cycle].wall, times[cycle].cpu);
}
