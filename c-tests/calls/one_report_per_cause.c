// What a reported function does in turn, such as malloc and system calls, is not reported again.
// Exactly: fopen fgets fclose opendir closedir strdup
#include "hooks.h"
#include <dirent.h>
#include <stdio.h>
#include <string.h>
char *volatile kept;
int main(int argc, char **argv) {
  char line[8];
  __rtsan_realtime_enter();
  FILE *file = fopen(argv[argc - 1], "r");
  kept = fgets(line, sizeof line, file);
  fclose(file);
  closedir(opendir("."));
  kept = strdup(argv[0]);
  __rtsan_realtime_exit();
}
