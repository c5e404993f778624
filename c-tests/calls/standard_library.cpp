// The C++ library's own calls of libc are seen.
// Reports: malloc|operator.new.* free|operator.delete.* pthread_mutex_lock pthread_mutex_unlock
// Reports: pthread_cond_signal nanosleep fwrite
#include "hooks.h"
#include <condition_variable>
#include <iostream>
#include <mutex>
#include <thread>
#include <vector>
float *volatile kept;
int main() {
  std::mutex mutex;
  std::condition_variable changed;
  __rtsan_realtime_enter();
  {
    std::vector<float> samples(64);
    kept = samples.data();
  }
  std::lock_guard<std::mutex>{mutex};
  changed.notify_one();
  std::this_thread::sleep_for(std::chrono::microseconds(1));
  std::cout << "underrun";
  __rtsan_realtime_exit();
}
