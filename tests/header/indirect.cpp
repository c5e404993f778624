// Names no intercepted function itself, so only the header makes the linker keep the runtime.
#include <rtsan.h>

static int *volatile kept;

int main() {
  RTSAN_NONBLOCKING_SCOPE;
  kept = new int;
}
