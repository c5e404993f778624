// The standard library frees a thread's state after its function, in the start routine.
#include <pthread.h>
#include <thread>

int main() {
    std::thread([] { pthread_setname_np(pthread_self(), "control"); }).join();
}
