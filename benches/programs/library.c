// One of many loaded libraries. Like most, it imports functions that are intercepted.
#include "stacks.h"

void library_function(const char *path) {
  left(1, 0);
  fclose(fopen(path, "r"));
}
