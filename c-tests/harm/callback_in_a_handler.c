// A signal handler runs one plugin while the thread is on its way into another. Each gets its own handle.
// Compiler: clang
// Lib: -DLIB -O1
// Output: no mix-up
#include <ladspa.h>
#ifdef LIB
#include <stdlib.h>
static int handles[2];
static LADSPA_Handle make(const LADSPA_Descriptor *plugin, unsigned long rate) { return rate ? &handles[plugin->UniqueID] : 0; }
static void first(LADSPA_Handle handle, unsigned long frames) { if (handle != &handles[0] || frames != 1) abort(); }
static void second(LADSPA_Handle handle, unsigned long frames) { if (handle != &handles[1] || frames != 2) abort(); }
const LADSPA_Descriptor *ladspa_descriptor(unsigned long index) {
  static const LADSPA_Descriptor plugins[] = {
      {.UniqueID = 0, .Label = "a", .Name = "A", .instantiate = make, .run = first},
      {.UniqueID = 1, .Label = "b", .Name = "B", .instantiate = make, .run = second},
  };
  return index < 2 ? &plugins[index] : 0;
}
#else
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include "hooks.h"

static const LADSPA_Descriptor *plugins[2];
static LADSPA_Handle handles[2];
static volatile int handled;

static void handle(int signal) { plugins[1]->run(handles[1], 2), handled += signal == SIGALRM; }

int main(void) {
  __rtsan_ensure_initialized();
  LADSPA_Descriptor_Function find = dlsym(dlopen("./libcallback_in_a_handler.so", RTLD_NOW), "ladspa_descriptor");
  for (int i = 0; i < 2; i++) plugins[i] = find(i), handles[i] = plugins[i]->instantiate(plugins[i], 48000);
  signal(SIGALRM, handle);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
  while (handled < 3000) plugins[0]->run(handles[0], 1);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, 0);
  puts("no mix-up");
}
#endif
