// What every call finds ready.
#include "call.h"
#include <assert.h>
#include <linux/capability.h>
#include <nss.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

int file, folder, ends[2];
FILE *stream;
_Alignas(16) char buffer[8192] = "text";
va_list arguments;
struct iovec vector = {buffer, 4};
struct timespec zero;
sigset_t no_signals;
char unique[32];

static void drop_capabilities(void) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  assert(syscall(SYS_capset, &header, OUT) == 0);
}

// This also keeps glibc from asking the machine's name-service daemon.
static void look_names_up_in_files_only(void) {
  const char *databases[] = {"passwd", "group",    "initgroups", "shadow",
                             "hosts",  "networks", "protocols",  "services"};
  for (size_t i = 0; i < sizeof databases / sizeof *databases; i++)
    assert(__nss_configure_lookup(databases[i], "files") == 0);
}

void prepare(int number) {
  char name[16];
  sprintf(name, "%d", number);
  sprintf(unique, "/rtsan-test-%d", getpid());
  assert(setrlimit(RLIMIT_CORE, OUT) == 0);
  drop_capabilities();
  look_names_up_in_files_only();

  assert(mkdir(name, 0700) == 0 && chdir(name) == 0);
  assert(mkdir("folder", 0700) == 0 && symlink("file", "link") == 0);
  file = open("file", O_RDWR | O_CREAT, 0600);
  folder = open(".", O_RDONLY);
  const char line[] = "user:x:1:1::/:/bin/sh\n";
  assert(pwrite(file, line, strlen(line), 0) > 0);
  assert((stream = fopen("file", "r+")));
  assert(dup2(open("file", O_RDONLY), STDIN_FILENO) == STDIN_FILENO);
  assert(dup2(creat("output", 0600), STDOUT_FILENO) == STDOUT_FILENO);

  assert(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  assert(write(ends[0], "ping", 4) == 4 && write(ends[1], "pong", 4) == 4);
}

void forbid_descriptors(void) { assert(setrlimit(RLIMIT_NOFILE, OUT) == 0); }

void *do_nothing(void *unused) { return unused; }

static void *wait_for_ever(void *unused) {
  for (;;) pause();
  return unused;
}

static pthread_t start(void *body(void *)) {
  pthread_t thread;
  assert(pthread_create(&thread, NULL, body, NULL) == 0);
  return thread;
}

pthread_t ended_thread(void) { return start(do_nothing); }
pthread_t waiting_thread(void) { return start(wait_for_ever); }

pid_t ended_child(void) {
  pid_t child = fork();
  assert(child >= 0);
  if (child == 0) _exit(7);
  return child;
}

static void ignore(int signal) { (void)signal; }

sigset_t *pending_signal(void) {
  static sigset_t set;
  sigaddset(&set, SIGUSR1);
  signal(SIGUSR1, ignore);
  sigprocmask(SIG_BLOCK, &set, NULL);
  raise(SIGUSR1);
  return &set;
}
