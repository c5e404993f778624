extern "C" {
#include <rtsan.h>
}

#include "scopes.c"
