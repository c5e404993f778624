// The runtime of the unchecked program.
void __rtsan_realtime_enter(void) {}
void __rtsan_realtime_exit(void) {}
void __rtsan_disable(void) {}
void __rtsan_enable(void) {}
