/* Leaves checks by longjmp, as a failed assertion does in Unity and cmocka. It reports `calloc`
 * twice, and prints 2. */
#include <rtsan.h>
#include <setjmp.h>

static void *volatile kept;
static jmp_buf target;
static struct rtsan_violations found, inner;

__attribute__((noinline)) static void jump(void) { longjmp(target, 1); }

__attribute__((noinline)) static void failing_test(void) {
  RTSAN_CHECK_SCOPE(&inner);
  kept = malloc(8);
  jump();
}

__attribute__((noinline)) static void render(void) {
  RTSAN_NONBLOCKING_SCOPE;
  kept = calloc(1, 8);
}

int main(void) {
  if (!setjmp(target)) failing_test();
  render();

  if (!setjmp(target)) {
    RTSAN_CHECK_SCOPE(&inner);
    jump();
  }
  kept = malloc(8);
  render();

  {
    RTSAN_CHECK_SCOPE(&found);
    if (!setjmp(target)) failing_test();
    kept = malloc(8);
    render();
  }
  printf("%zu\n", found.total);
  return 0;
}
