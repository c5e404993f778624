// Calls each symbol of the generated symbols.h, in a real-time context if the argument is "inside".
// Prints a line for each: the symbol, the process that called it, and what came of it.
#include "call.h"
#include <sys/mman.h>
#include <sys/wait.h>

void __rtsan_realtime_enter(void), __rtsan_realtime_exit(void);

// A jump through the PLT, bound as a compiled call of `target` is, that needs no signature.
#ifdef __x86_64__
#define JUMP(target) "jmp " target "@PLT"
#else
#define JUMP(target) "b " target
#endif
#define FORWARD(name, target) \
  __attribute__((visibility("hidden"))) Function name; \
  __asm__(".pushsection .text; .balign 4; " #name ": " JUMP(target) "; .popsection");

struct symbol {
  const char *label;
  Function *function;
  const char *rows[5]; // the names to look for a call under, best first
};
#include "symbols.h"

static struct outcome {
  enum { NO_CALL, CALLED, RETURNED } progress;
  long result;
  int error;
} *outcome;
static bool inside;
static const struct symbol *symbol;
static const char *row;
static pid_t caller;

Function *wanted(const char *name) { return strcmp(name, row) ? NULL : symbol->function; }

void begin(void) {
  outcome->progress = CALLED;
  __rtsan_realtime_enter();
  if (!inside) __rtsan_realtime_exit();
  errno = EDOM;
}

long end(long result, bool varies) {
  int error = errno;
  if (getpid() != caller) _exit(0); // the child of fork or its like
  if (inside) __rtsan_realtime_exit();
  *outcome = (struct outcome){RETURNED, varies ? (result > 0) - (result < 0) : result, error};
  return result;
}

static void call(int number, ...) {
  caller = getpid();
  va_start(arguments, number);
  prepare(number);
  for (const char *const *name = symbol->rows; (row = *name); name++)
    memory_calls(), lock_calls(), file_calls(), stream_calls(), network_calls(), process_calls();
  _exit(0);
}

int main(int argc, char **argv) {
  inside = argc > 1 && !strcmp(argv[1], "inside");
  outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
    symbol = &symbols[i];
    *outcome = (struct outcome){0};
    dprintf(STDOUT_FILENO, "%s ", symbol->label);
    int status;
    pid_t child = fork();
    if (child == 0) call(i, buffer);
    if (child < 0 || waitpid(child, &status, 0) != child) return 1;
    const char *progress[] = {"has no call", "did not return", "returned"};
    dprintf(STDOUT_FILENO, "%d %s %ld, errno %d, wait status %d\n", child,
            progress[outcome->progress], outcome->result, outcome->error, status);
  }
}
