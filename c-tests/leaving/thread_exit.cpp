// A context ends with its thread: neither the thread's teardown nor the next thread is in it.
#include <pthread.h>
#include <string>
#include <unistd.h>
#include "hooks.h"

thread_local std::string name;

static void *exits(void *) {
  name.assign(100, 'x');
  __rtsan_realtime_enter();
  pthread_exit(nullptr);
}
static void *returns(void *) {
  __rtsan_realtime_enter();
  asm volatile("");
  return nullptr;
}
static void *innocent(void *) {
  __rtsan_realtime_enter();
  __rtsan_realtime_exit();
  usleep(1);
  return nullptr;
}

int main() {
  for (auto routine : {exits, innocent, returns, innocent}) {
    pthread_t thread;
    pthread_create(&thread, nullptr, routine, nullptr);
    pthread_join(thread, nullptr);
  }
}
