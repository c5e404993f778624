/* Three causes with many stacks. Usage: synth [PROCESSES [STATUS]] */
#include <pthread.h>
#include <rtsan.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static pthread_mutex_t parameters = PTHREAD_MUTEX_INITIALIZER;
static void *volatile voice;

APART static void lock_parameters(void) {
  pthread_mutex_lock(&parameters);
  RTSAN_DISABLED_SCOPE;
  pthread_mutex_unlock(&parameters);
}

APART static void add_voice(void) {
  voice = malloc(64);
}

APART static void render(int block) {
  RTSAN_NONBLOCKING_SCOPE;
  for (int i = 0; block == 0 && i < 500; i++) add_voice();
  lock_parameters();
  if (block % 2) lock_parameters();
  if (block % 60 == 59) usleep(1);
  /* More goes here. */
}

int main(int argc, char **argv) {
  for (int more = argc > 1 ? atoi(argv[1]) - 1 : 0; more > 0; more--) {
    if (fork() == 0) return execl(argv[0], argv[0], (char *)NULL);
  }
  for (int block = 0; block < 187; block++) render(block);
  while (wait(NULL) > 0) continue;
  return argc > 2 ? atoi(argv[2]) : 0;
}
