// The entry hooks, as a program built by GCC calls them.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif
void __rtsan_realtime_enter(void);
void __rtsan_realtime_exit(void);
void __rtsan_disable(void);
void __rtsan_enable(void);
void __rtsan_notify_blocking_call(const char *name);
void __rtsan_ensure_initialized(void);
#ifdef __cplusplus
}
#endif
