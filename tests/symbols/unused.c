// The linker drops this and leaves its debug data at address 0, from where it covers all real code.
void unused(void) { __asm__ volatile(".fill 1000000"); }
