// How a call is written down, and what it finds ready. Each call has a process and a folder of
// its own, and no capabilities, so that even root changes nothing on the machine.
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

typedef void Function(void);

// The statement after ROW calls the symbol under test, typed as `name` is. It also serves the
// aliases and the 64-bit and _unlocked forms of `name`. RAW is for what no header declares.
#define ROW(name) for (__typeof__(name) *f = (void *)wanted(#name); f; _exit(0))
#define RAW(result, name) for (result (*f)() = (void *)wanted(name); f; _exit(0))

// VARIES is for a result that differs from run to run, of which only the sign is compared.
#define CALL(...) RECORD(false, __VA_ARGS__)
#define VARIES(...) RECORD(true, __VA_ARGS__)
#define VOID(...) (begin(), f(__VA_ARGS__), end(0, false))
#define RECORD(varies, ...) (begin(), end((long)f(__VA_ARGS__), varies || IS_POINTER(f(__VA_ARGS__))))
#define IS_POINTER(value) (__builtin_classify_type(value) == __builtin_classify_type(""))

Function *wanted(const char *name);
void begin(void);
long end(long result, bool varies);

// The folder holds "file", "link" to it, and the empty "folder". Stdin reads "file" too.
extern int file, folder, ends[2]; // `ends` is a pair of datagram sockets, each with one to read
extern FILE *stream;              // "file", to read and write
extern char buffer[8192];         // holds "text"
extern va_list arguments;         // `buffer` alone
extern struct iovec vector;       // 4 bytes of `buffer`
extern struct timespec zero;      // no time at all, or long ago
extern sigset_t no_signals;
extern char unique[];             // a name for a POSIX IPC object

// Room for a result of any type, zeroed.
#define OUT ((void *)(long[512]){0})
// The last arguments of getpwnam_r and its like.
#define RESULT OUT, buffer, sizeof buffer, OUT

void prepare(int number);
// Keeps a call from the machine's own files and sockets: it can open nothing.
void forbid_descriptors(void);
pthread_t ended_thread(void);
pthread_t waiting_thread(void);
pid_t ended_child(void);
// Returns a set of SIGUSR1, which is blocked, pending and handled.
sigset_t *pending_signal(void);
void *do_nothing(void *);

void memory_calls(void), lock_calls(void), file_calls(void), stream_calls(void);
void network_calls(void), process_calls(void);
