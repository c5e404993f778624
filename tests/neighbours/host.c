/* Calls its own `render`, if it has one, and that of each plugin named, on a thread of their own. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

void render(void) __attribute__((weak));

static void *play(void *plugins) {
  if (render) render();
  for (char **path = plugins; *path; path++) {
    void *plugin = dlopen(*path, RTLD_NOW);
    if (!plugin) puts(dlerror()), exit(1);
    ((void (*)(void))dlsym(plugin, "render"))();
    dlclose(plugin);
  }
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t thread;
  pthread_create(&thread, NULL, play, argv + 1);
  pthread_join(thread, NULL);
  puts("played");
  fflush(stdout);
  if (getenv("OVERFLOW")) {
    volatile int *one = malloc(sizeof *one);
    one[0] = 0x7fffffff;
    one[argc] = one[0] + argc;
  }
  return 0;
}
