// host PLUGIN [REPLACEMENT]: runs the plugin's callback in a context, after moving another file
// over the plugin.
#include <dlfcn.h>
#include <stdio.h>

void __rtsan_realtime_enter(void);
void __rtsan_realtime_exit(void);

int main(int count, char **arguments) {
  void *plugin = dlopen(arguments[1], RTLD_NOW);
  if (!plugin || (count > 2 && rename(arguments[2], arguments[1]) != 0))
    return 1;
  void (**callback)(void) = dlsym(plugin, "callback");
  __rtsan_realtime_enter();
  (*callback)();
  __rtsan_realtime_exit();
}
