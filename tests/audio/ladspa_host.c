// Loads each library in turn, runs all its plugins side by side, and unloads it.
// With LINKED, runs the library that it is linked with.
#include "fixture.h"
#include <ladspa.h>

enum { MOST = 1000 };

static void run_all(LADSPA_Descriptor_Function describe) {
  static LADSPA_Handle handles[MOST];
  unsigned long count = 0;
  for (const LADSPA_Descriptor *plugin; (plugin = describe(count)); count++) {
    CHECK(count < MOST && plugin == describe(count));
    CHECK(!plugin->deactivate && (plugin->run_adding == NULL) == count % 2);
    CHECK(!plugin->instantiate(plugin, 0));
    handles[count] = plugin->instantiate(plugin, 48000);
    plugin->activate(handles[count]);
  }
  for (unsigned long index = 0; index < count; index++) {
    const LADSPA_Descriptor *plugin = describe(index);
    plugin->run(handles[index], 480);
    MUST_NOT_BE_REPORTED();
    if (plugin->run_adding) plugin->run_adding(handles[index], 480);
    plugin->cleanup(handles[index]);
  }
}

int main(int argc, char **argv) {
#ifdef LINKED
  run_all(ladspa_descriptor);
#endif
  for (int index = 1; index < argc; index++) {
    void *library = load(argv[index], index % 2 ? RTLD_LAZY : RTLD_NOW);
    run_all((LADSPA_Descriptor_Function)dlsym(library, "ladspa_descriptor"));
    CHECK(dlclose(library) == 0 && !dlopen(argv[index], RTLD_NOW | RTLD_NOLOAD));
  }
  puts("done");
}
