// A run that never entered a context has shown nothing.
// Only: rtsan-run
// Status: 44
#include <unistd.h>
int main(void) { return usleep(1); }
