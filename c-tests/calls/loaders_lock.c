// dl_iterate_phdr takes the loader's lock.
// Exactly: dl_iterate_phdr
#define _GNU_SOURCE
#include <link.h>
#include "hooks.h"

static int stop(struct dl_phdr_info *module, size_t size, void *data) { return module && size && !data; }

int main(void) {
  __rtsan_realtime_enter();
  int stopped = dl_iterate_phdr(stop, 0);
  __rtsan_realtime_exit();
  return !stopped;
}
