/* Exits with status 7. It needs no libc, so that it can be built for 32 bits anywhere. */
void _start(void) { __asm__ volatile("int $0x80" : : "a"(1), "b"(7)); }
