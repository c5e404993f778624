// The linker drops `unused` and leaves its debug data at address 0, from where it covers all real
// code. The constructor keeps the linker from dropping this file's debug data altogether.
void unused(void) { __asm__ volatile(".fill 1000000"); }

__attribute__((constructor)) static void kept(void) { __asm__ volatile("nop"); }
