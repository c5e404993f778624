/* Prints what some blocks did. */
#include <pthread.h>
#include <rtsan.h>

static void *volatile kept;
static volatile int three = 3;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void print(const char *title, const struct rtsan_violations *found) {
  printf("%s: %zu", title, found->total);
  for (size_t i = 0; i < found->length; i++)
    printf(" %s/%s/%zu", found->list[i].function, found->list[i].kind, found->list[i].count);
  puts("");
}

static void grow(void) { kept = malloc(8); }

static void returns_early(struct rtsan_violations *found) {
  RTSAN_CHECK_SCOPE(found);
  pthread_mutex_lock(&mutex);
  if (three) return;
  grow();
}

/* Allocates on 2^depth distinct stacks. */
__attribute__((noinline)) static void fan_out(int depth) {
  if (depth == 0) {
    grow();
    return;
  }
  fan_out(depth - 1);
  fan_out(depth - 1);
  kept = NULL;
}

int main(void) {
  struct rtsan_violations found, inner;
  char report[8192];
  {
    RTSAN_CHECK_SCOPE(&found);
    kept = NULL;
  }
  print("clean", &found);

  returns_early(&found);
  print("early", &found);

  {
    RTSAN_CHECK_SCOPE(&found);
    {
      RTSAN_CHECK_SCOPE(&inner);
      kept = calloc(1, 8);
    }
    for (int i = 0; i < three; i++) grow();
  }
  print("inner", &inner);
  print("outer", &found);
  printf("counts: %zu %zu %zu\n", rtsan_count(&found, "malloc"), rtsan_count(&found, "alloc"),
         rtsan_count(&found, "lock"));
  rtsan_describe(&found.list[0], report, sizeof report);
  printf("described: %d\n", strstr(report, "`malloc`") && strstr(report, " in grow"));

  {
    RTSAN_CHECK_SCOPE(&found);
    fan_out(8);
  }
  printf("overflow: %zu of %zu\n", found.length, found.total);
  return 0;
}
