/* Takes stderr away from the runtime before it violates. Usage: careless [FILE] */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void render(void);

int main(int argc, char **argv) {
  int ends[2];
  if (argc > 1) {
    close(STDERR_FILENO);
    if (open(argv[1], O_WRONLY | O_CREAT, 0600) != STDERR_FILENO) return 1;
  } else if (pipe(ends) || close(ends[0]) || dup2(ends[1], STDERR_FILENO) < 0) {
    return 1;
  }
  render();
  printf("%d", getpid());
  return 0;
}
