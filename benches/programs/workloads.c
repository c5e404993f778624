// workloads NAME [LIBRARIES]: loads that many libraries, then prints the cost of one operation.
// One object file is linked with each runtime in turn. With HEADER, it is marked with rtsan.h.
#include "hooks.h"
#include "raw.h"
#include "stacks.h"
#include <fcntl.h>

#ifdef HEADER
#include <rtsan.h>
#define REALTIME(work) do { RTSAN_NONBLOCKING_SCOPE; work; } while (0)
#define DISABLED(work) do { RTSAN_DISABLED_SCOPE; work; } while (0)
#else
#define REALTIME(work) do { __rtsan_realtime_enter(); work; __rtsan_realtime_exit(); } while (0)
#define DISABLED(work) do { __rtsan_disable(); work; __rtsan_enable(); } while (0)
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int depth = 16, null_device, proving;
static _Thread_local unsigned first_path, calls;

NOINLINE static void empty(void) { KEEP(0); }
NOINLINE static void enter_exit(void) { REALTIME(); }
NOINLINE static void inner(void) { REALTIME(enter_exit()); KEEP(0); }
NOINLINE static void middle(void) { REALTIME(inner()); KEEP(0); }
NOINLINE static void four_nested(void) { REALTIME(middle()); KEEP(0); }
NOINLINE static void disable_enable(void) { DISABLED(); }
NOINLINE static void lock_unlock(void) { pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex); }
NOINLINE static void system_call(void) { KEEP(lseek(-1, 0, SEEK_CUR)); }
NOINLINE static void write_byte(void) { REALTIME(CHECK(write(null_device, "", 1) == 1)); KEEP(0); }
NOINLINE static void raw_write_byte(void) { REALTIME(CHECK(raw(SYS_write, null_device, (long)"", 1, 0) == 1)); KEEP(0); }
NOINLINE static void audio_callback(unsigned path) { REALTIME(left(depth, path)); KEEP(0); }

// Only --realtime makes this a context.
NOINLINE void unmarked(void) {
  if (proving) MUST_BE_REPORTED();
  KEEP(0);
}

static void same_stack(void) { audio_callback(0); }
static void one_of_64_stacks(void) { audio_callback(first_path + calls++ % 64); }
static void new_stack(void) { audio_callback(first_path + calls++); }

static double enter_exits(void) { return steady(enter_exit, 2000000); }
static double repeats(void) { return steady(one_of_64_stacks, 1024); }
static double new_stacks(void) { return cold(new_stack, 200); }

struct worker {
  double (*measure)(void), figure;
  unsigned first_path;
  pthread_barrier_t *start;
  pthread_t thread;
};

static void *work(void *argument) {
  struct worker *worker = argument;
  first_path = worker->first_path;
  pthread_barrier_wait(worker->start);
  worker->figure = worker->measure();
  return NULL;
}

// The slower of two threads that start together, each with its own stacks.
static double two_threads(double (*measure)(void)) {
  pthread_barrier_t start;
  struct worker workers[2];
  pthread_barrier_init(&start, NULL, 2);
  for (unsigned i = 0; i < 2; i++) {
    workers[i] = (struct worker){.measure = measure, .first_path = i << 10, .start = &start};
    CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
  }
  for (unsigned i = 0; i < 2; i++) pthread_join(workers[i].thread, NULL);
  return workers[workers[1].figure > workers[0].figure].figure;
}

static double disabled(void) {
  double each;
  REALTIME(DISABLED(each = steady(malloc_free, 1000000)));
  return each;
}

static double disable_enables(void) {
  double each;
  REALTIME(each = steady(disable_enable, 2000000));
  return each;
}

// The CPU time of one cycle of a loop that sleeps to absolute times. Only its name makes it a context.
static double control_loop(void) {
  enum { CYCLES = 2000, PERIOD_NS = 250000 };
  CHECK(pthread_setname_np(pthread_self(), "control") == 0);
  long long wake = clock_ns(CLOCK_MONOTONIC);
  double start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  ROLLED for (int cycle = 0; cycle < CYCLES; cycle++) {
    wake += PERIOD_NS;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){wake / 1000000000, wake % 1000000000}, NULL);
    if (cycle == CYCLES - 2 && getenv("RTSAN_CHANNEL")) MUST_BE_REPORTED();
  }
  return (clock_ns(CLOCK_THREAD_CPUTIME_ID) - start) / CYCLES;
}

static double resident_bytes(void) {
  char line[256];
  double kibibytes;
  FILE *file = fopen("/proc/self/smaps_rollup", "r");
  do CHECK(file && fgets(line, sizeof line, file));
  while (sscanf(line, "Rss: %lf", &kibibytes) != 1);
  return kibibytes * 1024;
}

// The CPU time that the parent, rtsan-run, takes in one second, once it has settled.
static double parent_cpu_time(void) {
  clockid_t clock;
  CHECK(clock_getcpuclockid(getppid(), &clock) == 0);
  usleep(300000);
  double start = clock_ns(clock);
  sleep(1);
  return clock_ns(clock) - start;
}

static void load_library(void) {
  static int loaded;
  char path[64];
  snprintf(path, sizeof path, "./library%d.so", loaded++);
  load(path, RTLD_NOW);
}

static void open_null_device(void) { CHECK((null_device = open("/dev/null", O_WRONLY)) >= 0); }

static double run(const char *name, int libraries) {
  double each_library = libraries ? cold(load_library, libraries) : 0;
  if (IS(name, "load")) return each_library;
  if (IS(name, "empty")) return steady(empty, 2000000);
  if (IS(name, "enter-exit")) return enter_exits();
  if (IS(name, "enter-exit-threads")) return two_threads(enter_exits);
  if (IS(name, "nested")) return steady(four_nested, 500000);
  if (IS(name, "unmarked")) return paced(unmarked);
  if (IS(name, "paced")) return paced(enter_exit);
  if (IS(name, "first-context")) return cold(empty, 1), cold(enter_exit, 1);
  if (IS(name, "control-loop")) return control_loop();
  if (IS(name, "disable-enable")) return disable_enables();
  if (IS(name, "malloc-free")) return steady(malloc_free, 1000000);
  if (IS(name, "lock-unlock")) return steady(lock_unlock, 1000000);
  if (IS(name, "disabled")) return disabled();
  if (IS(name, "syscall")) return enter_exit(), steady(system_call, 100000);
  if (IS(name, "write")) return open_null_device(), steady(write_byte, 1024);
  if (IS(name, "raw-write")) return open_null_device(), steady(raw_write_byte, 1024);
  if (IS(name, "repeat")) return repeats();
  if (IS(name, "repeat-threads")) return two_threads(repeats);
  if (IS(name, "repeat-deep")) return depth = 200, steady(same_stack, 64);
  if (IS(name, "suppressed")) return steady(same_stack, 16);
  if (IS(name, "first")) return cold(same_stack, 1);
  if (IS(name, "unique")) return new_stacks();
  if (IS(name, "unique-threads")) return two_threads(new_stacks);
  if (IS(name, "unique-deep")) return depth = 200, cold(new_stack, 20);
  if (IS(name, "memory")) return enter_exit(), malloc_free(), resident_bytes();
  if (IS(name, "idle")) return enter_exit(), parent_cpu_time();
  fprintf(stderr, "unknown workload: %s\n", name);
  exit(2);
}

static void *measure(void *arguments) {
  char **words = arguments;
  print_figure(run(words[1], words[2] ? atoi(words[2]) : 0));
  proving = 1;
  if (IS(words[1], "unmarked")) unmarked();
  else if (!IS(words[1], "control-loop")) REALTIME(MUST_BE_REPORTED());
  return NULL;
}

int main(int argc, char **argv) {
  CHECK(argc > 1);
  if (IS(argv[1], "short-test")) enter_exit();
  else if (!IS(argv[1], "nothing")) on_audio_thread(measure, argv);
}
