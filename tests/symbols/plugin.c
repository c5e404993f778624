#include <stdlib.h>

void *volatile kept;

void exported(void) { kept = NULL; }

// After stripping, the nearest symbol before this is `exported`.
__attribute__((noinline)) static void hidden(void) { kept = malloc(1); }

void (*volatile callback)(void) = hidden;
