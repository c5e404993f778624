/* Usage: load SHAPE NUMBER. Each shape has exactly NUMBER violations, and prints its peak memory. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

void __rtsan_realtime_enter(void);
void __rtsan_realtime_exit(void);

static void *volatile block;
static volatile int sink;

#ifdef PLUGIN
void render(void) {
  __rtsan_realtime_enter();
  block = malloc(1);
  __rtsan_realtime_exit();
  free(block);
  sink = 0;
}
#else
/* Each path of so many steps is a stack of its own. */
APART static void descend(long path, int steps);
APART static void left(long path, int steps) { descend(path, steps), sink = 1; }
APART static void right(long path, int steps) { descend(path, steps), sink = 2; }
APART static void descend(long path, int steps) {
  if (steps == 0) {
    void *own = malloc(1);
    block = own;
    __rtsan_realtime_exit();
    free(own);
  } else {
    (path & 1 ? left : right)(path >> 1, steps - 1);
  }
  sink = 3;
}

APART static void violate(long path, int steps) {
  __rtsan_realtime_enter();
  descend(path, steps);
  sink = 4;
}

static pthread_barrier_t together;

/* The threads race for each of 64 new stacks. */
static void *racer(void *number) {
  pthread_barrier_wait(&together);
  violate((long)number, 6);
  pthread_barrier_wait(&together);
  return NULL;
}

static void threads(long count) {
  pthread_t *all = calloc(count, sizeof *all);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  pthread_barrier_init(&together, NULL, count);
  for (long n = 0; n < count; n++) {
    if (pthread_create(&all[n], &small, racer, (void *)n)) abort();
  }
  for (long n = 0; n < count; n++) pthread_join(all[n], NULL);
}

static void *repeater(void *count) {
  for (long n = 0; n < (long)count; n++) violate(0, 0);
  return NULL;
}

/* Four threads contend for one counter. */
static void repeats(long count) {
  pthread_t all[4];
  for (int n = 0; n < 4; n++) pthread_create(&all[n], NULL, repeater, (void *)(count / 4));
  for (int n = 0; n < 4; n++) pthread_join(all[n], NULL);
}

/* All start at once, when the pipe closes, and each has a stack of its own. */
static void children(long count) {
  int gate[2], status;
  if (pipe(gate)) abort();
  for (long n = 0; n < count; n++) {
    if (fork() != 0) continue;
    close(gate[1]);
    sink = read(gate[0], &status, 1);
    violate(n, 12);
    _exit(0);
  }
  close(gate[1]);
  while (wait(&status) > 0) {
    if (status != 0) abort();
  }
}

static void reloads(long count) {
  for (long n = 0; n < count; n++) {
    void *plugin = dlopen("./plugin.so", RTLD_NOW);
    ((void (*)(void))dlsym(plugin, "render"))();
    dlclose(plugin);
  }
}

int main(int argc, char **argv) {
  if (argc != 3) abort();
  long count = atol(argv[2]);
  if (!strcmp(argv[1], "threads")) threads(count);
  if (!strcmp(argv[1], "repeats")) repeats(count);
  if (!strcmp(argv[1], "children")) children(count);
  if (!strcmp(argv[1], "reloads")) reloads(count);
  int steps = !strcmp(argv[1], "stacks") ? 20 : !strcmp(argv[1], "deep-stacks") ? 125 : 0;
  for (long path = 0; steps && path < count; path++) violate(path, steps);

  char line[256];
  long peak_kib = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &peak_kib);
  printf("%ld\n", peak_kib);
  return 0;
}
#endif
