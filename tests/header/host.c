/* A stock host: it runs the `main` of the library that its argument names. */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

int main(int argc, char **argv) {
  void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!plugin) return puts(dlerror()), 1;
  int (*entry)(void) = (int (*)(void))dlsym(plugin, "main");
  errno = 0;
  return entry();
}
