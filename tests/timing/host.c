// A LADSPA plugin that takes 20 ms for a block of 1 ms, and its host.
#include <dlfcn.h>
#include <ladspa.h>
#include <stdlib.h>
#include <time.h>

#ifdef PLUGIN
static LADSPA_Handle instantiate(const LADSPA_Descriptor *plugin, unsigned long rate) {
    return malloc(plugin->PortCount + rate);
}

static void dawdle(LADSPA_Handle instance, unsigned long frames) {
    (void)instance, (void)frames;
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do clock_gettime(CLOCK_MONOTONIC, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 20000000);
}

const LADSPA_Descriptor *ladspa_descriptor(unsigned long index) {
    static const LADSPA_Descriptor plugin = {
        .Label = "slow", .Name = "Slow", .instantiate = instantiate, .run = dawdle, .cleanup = free};
    return index ? NULL : &plugin;
}
#else
int main(int count, char **arguments) {
    void *library = dlopen(arguments[count - 1], RTLD_NOW);
    const LADSPA_Descriptor *plugin = ((LADSPA_Descriptor_Function)dlsym(library, "ladspa_descriptor"))(0);
    plugin->run(plugin->instantiate(plugin, 48000), 48);
}
#endif
