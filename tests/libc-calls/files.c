// Descriptors, files and folders.
#include "call.h"
#include <aio.h>
#include <dirent.h>
#include <fts.h>
#include <ftw.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/fanotify.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/ipc.h>
#include <sys/mount.h>
#include <sys/quota.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/swap.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/xattr.h>
#include <utime.h>

#define PIPE(statement) { int p[2]; pipe(p); statement; }

static void descriptor_calls(void) {
  ROW(open) CALL("new", O_CREAT | O_WRONLY, 0600);
  RAW(int, "__open_2") CALL("file", O_RDONLY);
  ROW(openat) CALL(folder, "new", O_CREAT | O_WRONLY, 0600);
  RAW(int, "__openat_2") CALL(folder, "file", O_RDONLY);
  RAW(int, "openat2") CALL(folder, "file", OUT, 24L);
  ROW(creat) CALL("new", 0600);
  ROW(name_to_handle_at) CALL(folder, "file", OUT, OUT, 0);
  ROW(open_by_handle_at) CALL(folder, OUT, O_RDONLY);
  ROW(close) CALL(file);
  ROW(close_range) CALL(file, file, 0);
  ROW(closefrom) VOID(file);
  ROW(dup) CALL(file);
  ROW(dup2) CALL(file, 20);
  ROW(dup3) CALL(file, 20, O_CLOEXEC);
  ROW(pipe) CALL(OUT);
  ROW(pipe2) CALL(OUT, O_CLOEXEC);
  ROW(fcntl) CALL(file, F_DUPFD, 20);
  ROW(ioctl) CALL(file, FIONREAD, OUT);
  ROW(read) CALL(file, buffer, 4);
  RAW(ssize_t, "__read_chk") CALL(file, buffer, 4L, sizeof buffer);
  ROW(pread) CALL(file, buffer, 4, 1);
  RAW(ssize_t, "__pread_chk") CALL(file, buffer, 4L, 1L, sizeof buffer);
  ROW(readv) CALL(file, &vector, 1);
  ROW(preadv) CALL(file, &vector, 1, 1);
  ROW(preadv2) CALL(file, &vector, 1, 1, 0);
  ROW(preadv64v2) CALL(file, &vector, 1, 1, 0);
  ROW(write) CALL(file, buffer, 4);
  ROW(pwrite) CALL(file, buffer, 4, 1);
  ROW(writev) CALL(file, &vector, 1);
  ROW(pwritev) CALL(file, &vector, 1, 1);
  ROW(pwritev2) CALL(file, &vector, 1, 1, 0);
  ROW(pwritev64v2) CALL(file, &vector, 1, 1, 0);
  ROW(lseek) CALL(file, 3, SEEK_SET);
  RAW(off_t, "llseek") CALL(file, 3L, SEEK_SET);
  ROW(sendfile) CALL(STDOUT_FILENO, file, NULL, 4);
  ROW(copy_file_range) CALL(file, NULL, STDOUT_FILENO, NULL, 4, 0);
  ROW(splice) PIPE(CALL(file, NULL, p[1], NULL, 4, 0));
  ROW(vmsplice) PIPE(CALL(p[1], &vector, 1, 0));
  ROW(tee) PIPE(int q[2]; pipe(q); write(q[1], "text", 4); CALL(q[0], p[1], 4, 0));
  ROW(truncate) CALL("file", 2);
  ROW(ftruncate) CALL(file, 2);
  ROW(fallocate) CALL(file, 0, 0, 64);
  ROW(posix_fallocate) CALL(file, 0, 64);
  ROW(posix_fadvise) CALL(file, 0, 64, POSIX_FADV_WILLNEED);
  ROW(readahead) CALL(file, 0, 64);
  ROW(sync) VOID();
  ROW(syncfs) CALL(ends[0]);
  ROW(fsync) CALL(file);
  ROW(fdatasync) CALL(file);
  ROW(sync_file_range) CALL(file, 0, 0, 0);
}

#define EPOLL(statement) { int set = epoll_create1(0); statement; }
#define TIMER(statement) { int timer = timerfd_create(CLOCK_MONOTONIC, 0); statement; }
#define READ_DONE(statement) { aio_read(&request); aio_suspend(requests, 1, NULL); statement; }

static void event_calls(void) {
  struct pollfd readable = {.fd = ends[0], .events = POLLIN};
  struct aiocb request = {.aio_fildes = file, .aio_buf = buffer, .aio_nbytes = 4, .aio_sigevent.sigev_notify = SIGEV_NONE};
  const struct aiocb *requests[] = {&request};

  ROW(poll) CALL(&readable, 1, 0);
  RAW(int, "__poll_chk") CALL(&readable, 1L, 0, sizeof readable);
  ROW(ppoll) CALL(&readable, 1, &zero, &no_signals);
  RAW(int, "__ppoll_chk") CALL(&readable, 1L, &zero, &no_signals, sizeof readable);
  ROW(select) CALL(0, NULL, NULL, NULL, OUT);
  ROW(pselect) CALL(0, NULL, NULL, NULL, &zero, &no_signals);
  ROW(epoll_create) CALL(1);
  ROW(epoll_create1) CALL(0);
  ROW(epoll_ctl) EPOLL(CALL(set, EPOLL_CTL_ADD, ends[0], OUT));
  ROW(epoll_wait) EPOLL(CALL(set, OUT, 1, 0));
  ROW(epoll_pwait) EPOLL(CALL(set, OUT, 1, 0, &no_signals));
  ROW(epoll_pwait2) EPOLL(CALL(set, OUT, 1, &zero, &no_signals));
  ROW(eventfd) CALL(0, 0);
  ROW(eventfd_read) { int event = eventfd(1, 0); CALL(event, OUT); }
  ROW(eventfd_write) { int event = eventfd(0, 0); CALL(event, 1); }
  ROW(signalfd) CALL(-1, &no_signals, 0);
  ROW(timerfd_create) CALL(CLOCK_MONOTONIC, 0);
  ROW(timerfd_settime) TIMER(CALL(timer, 0, OUT, NULL));
  ROW(timerfd_gettime) TIMER(CALL(timer, OUT));
  ROW(inotify_init) CALL();
  ROW(inotify_init1) CALL(0);
  ROW(inotify_add_watch) { int watcher = inotify_init(); CALL(watcher, "file", IN_MODIFY); }
  ROW(inotify_rm_watch) { int watcher = inotify_init(), watch = inotify_add_watch(watcher, "file", IN_MODIFY); CALL(watcher, watch); }
  ROW(fanotify_init) CALL(0, O_RDONLY);
  ROW(fanotify_mark) CALL(-1, FAN_MARK_ADD, FAN_MODIFY, folder, "file");
  ROW(aio_read) CALL(&request);
  ROW(aio_write) CALL(&request);
  ROW(aio_fsync) CALL(O_SYNC, &request);
  ROW(aio_error) READ_DONE(CALL(&request));
  ROW(aio_suspend) READ_DONE(CALL(requests, 1, NULL));
  ROW(aio_cancel) CALL(file, NULL);
  ROW(lio_listio) CALL(LIO_NOWAIT, (void *)requests, 1, NULL);
}

static void attribute_calls(void) {
  ROW(stat) CALL("file", OUT);
  ROW(lstat) CALL("link", OUT);
  ROW(fstat) CALL(file, OUT);
  ROW(fstatat) CALL(folder, "file", OUT, 0);
  RAW(int, "__xstat") CALL(0, "file", OUT);
  RAW(int, "__lxstat") CALL(0, "link", OUT);
  RAW(int, "__fxstat") CALL(0, file, OUT);
  RAW(int, "__fxstatat") CALL(0, folder, "file", OUT, 0);
  ROW(statx) CALL(folder, "file", 0, STATX_SIZE, OUT);
  ROW(statfs) CALL("file", OUT);
  ROW(fstatfs) CALL(file, OUT);
  ROW(statvfs) CALL("file", OUT);
  ROW(fstatvfs) CALL(file, OUT);
  ROW(pathconf) CALL("file", _PC_NAME_MAX);
  ROW(fpathconf) CALL(file, _PC_NAME_MAX);
  ROW(ftok) VARIES("file", 1);
  ROW(isfdtype) CALL(file, S_IFREG);
  ROW(access) CALL("file", R_OK);
  ROW(eaccess) CALL("file", R_OK);
  ROW(euidaccess) CALL("file", R_OK);
  ROW(faccessat) CALL(folder, "file", R_OK, 0);
  ROW(chmod) CALL("file", 0400);
  ROW(lchmod) CALL("file", 0400);
  ROW(fchmod) CALL(file, 0400);
  ROW(fchmodat) CALL(folder, "file", 0400, 0);
  ROW(umask) CALL(077);
  ROW(chown) CALL("file", -1, -1);
  ROW(lchown) CALL("link", -1, -1);
  ROW(fchown) CALL(file, -1, -1);
  ROW(fchownat) CALL(folder, "file", -1, -1, 0);
  ROW(utime) CALL("file", NULL);
  ROW(utimes) CALL("file", NULL);
  ROW(lutimes) CALL("link", NULL);
  ROW(futimes) CALL(file, NULL);
  ROW(futimesat) CALL(folder, "file", NULL);
  ROW(futimens) CALL(file, NULL);
  ROW(utimensat) CALL(folder, "file", NULL, 0);
  ROW(getxattr) CALL("file", "user.name", buffer, 8);
  ROW(lgetxattr) CALL("file", "user.name", buffer, 8);
  ROW(fgetxattr) CALL(file, "user.name", buffer, 8);
  ROW(setxattr) CALL("file", "user.name", buffer, 4, 0);
  ROW(lsetxattr) CALL("file", "user.name", buffer, 4, 0);
  ROW(fsetxattr) CALL(file, "user.name", buffer, 4, 0);
  ROW(listxattr) CALL("file", buffer, sizeof buffer);
  ROW(llistxattr) CALL("file", buffer, sizeof buffer);
  ROW(flistxattr) CALL(file, buffer, sizeof buffer);
  ROW(removexattr) CALL("file", "user.name");
  ROW(lremovexattr) CALL("file", "user.name");
  ROW(fremovexattr) CALL(file, "user.name");
}

static void name_calls(void) {
  char pattern[] = "XXXXXX", suffixed[] = "XXXXXX.c";

  ROW(link) CALL("file", "new");
  ROW(linkat) CALL(folder, "file", folder, "new", 0);
  ROW(symlink) CALL("file", "new");
  ROW(symlinkat) CALL("file", folder, "new");
  ROW(readlink) CALL("link", buffer, 8);
  RAW(ssize_t, "__readlink_chk") CALL("link", buffer, 8L, sizeof buffer);
  ROW(readlinkat) CALL(folder, "link", buffer, 8);
  RAW(ssize_t, "__readlinkat_chk") CALL(folder, "link", buffer, 8L, sizeof buffer);
  ROW(realpath) CALL("link", NULL); // which the oldest version refuses
  RAW(char *, "__realpath_chk") CALL("link", buffer, sizeof buffer);
  ROW(canonicalize_file_name) CALL("link");
  ROW(unlink) CALL("file");
  ROW(unlinkat) CALL(folder, "file", 0);
  ROW(remove) CALL("file");
  ROW(rename) CALL("file", "new");
  ROW(renameat) CALL(folder, "file", folder, "new");
  ROW(renameat2) CALL(folder, "file", folder, "new", 0);
  ROW(mkfifo) CALL("new", 0600);
  ROW(mkfifoat) CALL(folder, "new", 0600);
  ROW(mknod) CALL("new", S_IFIFO, 0);
  ROW(mknodat) CALL(folder, "new", S_IFIFO, 0);
  RAW(int, "__xmknod") CALL(0, "new", S_IFIFO, OUT);
  RAW(int, "__xmknodat") CALL(0, folder, "new", S_IFIFO, OUT);
  ROW(mkstemp) CALL(pattern);
  ROW(mkstemps) CALL(suffixed, 2);
  ROW(mkostemp) CALL(pattern, O_CLOEXEC);
  ROW(mkostemps) CALL(suffixed, 2, O_CLOEXEC);
  ROW(mkdtemp) CALL(pattern);
  ROW(mktemp) CALL(pattern);
  ROW(tmpnam) CALL(buffer);
  ROW(tmpnam_r) CALL(buffer);
  ROW(tempnam) CALL("folder", "new");
}

// What it does is not reported, since the function that calls it has been.
static int visit(void) { return usleep(1); }

#define LISTING(statement) { DIR *listing = opendir("."); statement; }
#define WALK(statement) { FTS *walk = fts_open(roots, FTS_PHYSICAL, NULL); statement; }

static void folder_calls(void) {
  char *roots[] = {".", NULL};

  ROW(mkdir) CALL("new", 0700);
  ROW(mkdirat) CALL(folder, "new", 0700);
  ROW(rmdir) CALL("folder");
  ROW(chdir) CALL("folder");
  ROW(fchdir) CALL(folder);
  ROW(getcwd) CALL(buffer, sizeof buffer);
  RAW(char *, "__getcwd_chk") CALL(buffer, sizeof buffer, sizeof buffer);
  RAW(char *, "getwd") CALL(buffer);
  RAW(char *, "__getwd_chk") CALL(buffer, sizeof buffer);
  ROW(get_current_dir_name) CALL();
  ROW(opendir) CALL(".");
  ROW(fdopendir) CALL(folder);
  ROW(closedir) LISTING(CALL(listing));
  ROW(readdir) LISTING(CALL(listing));
  ROW(readdir_r) LISTING(CALL(listing, OUT, OUT));
  ROW(rewinddir) LISTING(VOID(listing));
  ROW(seekdir) LISTING(VOID(listing, 0));
  ROW(telldir) LISTING(CALL(listing));
  ROW(getdents64) CALL(folder, buffer, sizeof buffer);
  ROW(getdirentries) CALL(folder, buffer, sizeof buffer, OUT);
  ROW(scandir) CALL(".", OUT, NULL, alphasort);
  ROW(scandirat) CALL(folder, ".", OUT, NULL, alphasort);
  ROW(ftw) CALL(".", (void *)visit, 4);
  ROW(nftw) CALL(".", (void *)visit, 4, 0);
  ROW(fts_open) CALL(roots, FTS_PHYSICAL, NULL);
  ROW(fts_read) WALK(CALL(walk));
  ROW(fts_children) WALK(CALL(walk, 0));
  ROW(fts_close) WALK(CALL(walk));

  // These need a capability, and name nothing that exists.
  ROW(mount) CALL("absent", "absent", "absent", 0, NULL);
  ROW(umount) CALL("absent");
  ROW(umount2) CALL("absent", 0);
  ROW(mount_setattr) CALL(folder, "absent", 0, OUT, MOUNT_ATTR_SIZE_VER0);
  ROW(move_mount) CALL(folder, "absent", folder, "absent", 0);
  ROW(open_tree) CALL(folder, "absent", 0);
  ROW(fsopen) CALL("absent", 0);
  ROW(fsconfig) CALL(-1, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
  ROW(fsmount) CALL(-1, 0, 0);
  ROW(fspick) CALL(folder, "absent", 0);
  ROW(swapon) CALL("absent", 0);
  ROW(swapoff) CALL("absent");
  ROW(quotactl) CALL(QCMD(Q_GETFMT, USRQUOTA), "absent", 0, buffer);
}

void file_calls(void) { descriptor_calls(), event_calls(), attribute_calls(), name_calls(), folder_calls(); }
