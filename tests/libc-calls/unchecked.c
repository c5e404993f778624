// The hooks of a program that runs without us. A preloaded runtime comes before them.
void __rtsan_realtime_enter(void) {}
void __rtsan_realtime_exit(void) {}
