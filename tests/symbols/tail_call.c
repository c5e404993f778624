// A LADSPA plugin whose `run` jumps to `free` and so has no frame, and with -DHOST a host for it.
#include <dlfcn.h>
#include <ladspa.h>
#include <stdlib.h>

#ifdef HOST
int main(int count, char **arguments) {
  void *plugin = dlopen(arguments[count - 1], RTLD_NOW);
  LADSPA_Descriptor_Function describe = dlsym(plugin, "ladspa_descriptor");
  const LADSPA_Descriptor *type = describe(0);
  type->run(type->instantiate(type, 48000), 64);
}
#else
static LADSPA_Handle instantiate(const LADSPA_Descriptor *type, unsigned long rate) {
  (void)type;
  return malloc(rate);
}

static void run(LADSPA_Handle instance, unsigned long frames) {
  (void)frames;
  free(instance);
}

const LADSPA_Descriptor *ladspa_descriptor(unsigned long index) {
  static const LADSPA_Descriptor type = {
      .Label = "tail", .Name = "Tail", .instantiate = instantiate, .run = run};
  return index == 0 ? &type : NULL;
}
#endif
