// Sockets, message queues and look-ups of names. Nothing here leaves the process's own sockets.
#include "call.h"
#include <grp.h>
#include <ifaddrs.h>
#include <mntent.h>
#include <mqueue.h>
#include <net/if.h>
#include <netdb.h>
#include <pwd.h>
#include <resolv.h>
#include <shadow.h>
#include <sys/msg.h>
#include <sys/random.h>
#include <sys/sysinfo.h>
#include <sys/un.h>
#include <utmp.h>
#include <utmpx.h>

#define ADDRESS (struct sockaddr *)&(struct sockaddr_un){AF_UNIX, "socket"}, sizeof(struct sockaddr_un)
#define SOCKET(statement) { int server = socket(AF_UNIX, SOCK_STREAM, 0); statement; }
#define LISTENING(statement) SOCKET(int client = socket(AF_UNIX, SOCK_STREAM, 0); bind(server, ADDRESS); listen(server, 1); statement)

static void socket_calls(void) {
  struct mmsghdr message = {.msg_hdr = {.msg_iov = &vector, .msg_iovlen = 1}};
  socklen_t size = 64;

  ROW(socket) CALL(AF_UNIX, SOCK_STREAM, 0);
  ROW(socketpair) CALL(AF_UNIX, SOCK_STREAM, 0, OUT);
  ROW(bind) SOCKET(CALL(server, ADDRESS));
  ROW(listen) SOCKET(bind(server, ADDRESS); CALL(server, 1));
  ROW(connect) LISTENING(CALL(client, ADDRESS));
  ROW(accept) LISTENING(connect(client, ADDRESS); CALL(server, NULL, NULL));
  ROW(accept4) LISTENING(connect(client, ADDRESS); CALL(server, NULL, NULL, SOCK_CLOEXEC));
  ROW(shutdown) CALL(ends[0], SHUT_WR);
  ROW(getsockname) CALL(ends[0], OUT, &size);
  ROW(getpeername) CALL(ends[0], OUT, &size);
  ROW(getsockopt) CALL(ends[0], SOL_SOCKET, SO_TYPE, OUT, &size);
  ROW(setsockopt) CALL(ends[0], SOL_SOCKET, SO_PASSCRED, OUT, sizeof(int));
  ROW(sockatmark) CALL(ends[0]);
  ROW(send) CALL(ends[0], buffer, 4, 0);
  ROW(sendto) CALL(ends[0], buffer, 4, 0, NULL, 0);
  ROW(sendmsg) CALL(ends[0], &message.msg_hdr, 0);
  ROW(sendmmsg) CALL(ends[0], &message, 1, 0);
  ROW(recv) CALL(ends[0], buffer, 8, 0);
  RAW(ssize_t, "__recv_chk") CALL(ends[0], buffer, 8L, sizeof buffer, 0);
  ROW(recvfrom) CALL(ends[0], buffer, 8, 0, OUT, &size);
  RAW(ssize_t, "__recvfrom_chk") CALL(ends[0], buffer, 8L, sizeof buffer, 0, OUT, &size);
  ROW(recvmsg) CALL(ends[0], &message.msg_hdr, 0);
  ROW(recvmmsg) CALL(ends[0], &message, 1, 0, NULL);
  ROW(getifaddrs) { forbid_descriptors(); CALL(OUT); }
  ROW(freeifaddrs) { void *list = calloc(1, sizeof(struct ifaddrs)); VOID(list); }
  ROW(if_nameindex) { forbid_descriptors(); CALL(); }
  ROW(if_freenameindex) { void *list = calloc(1, sizeof(struct if_nameindex)); VOID(list); }
  ROW(if_nametoindex) { forbid_descriptors(); CALL("lo"); }
  ROW(if_indextoname) { forbid_descriptors(); CALL(1, buffer); }
}

#define CREATE_QUEUE unique, O_CREAT | O_RDWR, 0600, &(struct mq_attr){.mq_maxmsg = 2, .mq_msgsize = 8}
#define QUEUE(statement) { mqd_t queue = mq_open(CREATE_QUEUE); mq_send(queue, "text", 4, 0); statement; mq_unlink(unique); }
#define MESSAGES(statement) { int id = msgget(IPC_PRIVATE, 0600); msgsnd(id, message, 4, 0); statement; msgctl(id, IPC_RMID, NULL); }

static void queue_calls(void) {
  long message[2] = {1};

  ROW(mq_open) { CALL(CREATE_QUEUE); mq_unlink(unique); }
  RAW(mqd_t, "__mq_open_2") QUEUE(CALL(unique, O_RDONLY));
  ROW(mq_close) QUEUE(CALL(queue));
  ROW(mq_unlink) QUEUE(CALL(unique));
  ROW(mq_getattr) QUEUE(CALL(queue, OUT));
  ROW(mq_setattr) QUEUE(CALL(queue, OUT, NULL));
  ROW(mq_notify) QUEUE(CALL(queue, NULL));
  ROW(mq_send) QUEUE(CALL(queue, buffer, 4, 0));
  ROW(mq_timedsend) QUEUE(CALL(queue, buffer, 4, 0, &zero));
  ROW(mq_receive) QUEUE(CALL(queue, buffer, 8, NULL));
  ROW(mq_timedreceive) QUEUE(CALL(queue, buffer, 8, NULL, &zero));
  ROW(msgget) { int id; begin(); id = f(IPC_PRIVATE, 0600); end(id < 0, false); msgctl(id, IPC_RMID, NULL); }
  ROW(msgsnd) MESSAGES(CALL(id, message, 4, 0));
  ROW(msgrcv) MESSAGES(CALL(id, message, 4, 0, 0));
  ROW(msgctl) MESSAGES(CALL(id, IPC_STAT, OUT));
}

// No query can be made of this name, no answer fits in no bytes, and no socket can be opened.
#define NO_NAME "a..b"
#define RESOLVER(statement) { res_init(); res_ninit(&state); forbid_descriptors(); statement; }

static void host_calls(void) {
  static struct __res_state state;
  struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_family = AF_INET, .ai_socktype = SOCK_DGRAM}, *found;
  struct gaicb request = {.ar_name = "127.0.0.1", .ar_request = &numeric}, *requests[] = {&request};
  struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};

  ROW(getaddrinfo) CALL("127.0.0.1", NULL, &numeric, &found);
  ROW(freeaddrinfo) { getaddrinfo("127.0.0.1", NULL, &numeric, &found); VOID(found); }
  ROW(getnameinfo) CALL((void *)&loopback, sizeof loopback, buffer, 64, NULL, 0, NI_NUMERICHOST);
  ROW(getaddrinfo_a) CALL(GAI_NOWAIT, requests, 1, NULL);
  ROW(gai_suspend) CALL((void *)requests, 1, &zero);
  ROW(gai_cancel) CALL(&request);
  ROW(gethostbyname) CALL("127.0.0.1");
  ROW(gethostbyname_r) CALL("127.0.0.1", RESULT, OUT);
  ROW(gethostbyname2) CALL("127.0.0.1", AF_INET);
  ROW(gethostbyname2_r) CALL("127.0.0.1", AF_INET, RESULT, OUT);
  ROW(gethostbyaddr) CALL(&loopback.sin_addr, 4, AF_INET);
  ROW(gethostbyaddr_r) CALL(&loopback.sin_addr, 4, AF_INET, RESULT, OUT);
  ROW(gethostid) CALL();
  ROW(__res_init) CALL();
  ROW(__res_ninit) CALL(&state);
  ROW(__res_nclose) RESOLVER(VOID(&state));
  ROW(res_query) RESOLVER(CALL(NO_NAME, C_IN, T_A, OUT, 0));
  ROW(res_search) RESOLVER(CALL(NO_NAME, C_IN, T_A, OUT, 0));
  ROW(res_querydomain) RESOLVER(CALL(NO_NAME, NO_NAME, C_IN, T_A, OUT, 0));
  ROW(res_send) RESOLVER(CALL(OUT, 0, OUT, 0));
  ROW(res_nquery) RESOLVER(CALL(&state, NO_NAME, C_IN, T_A, OUT, 0));
  ROW(res_nsearch) RESOLVER(CALL(&state, NO_NAME, C_IN, T_A, OUT, 0));
  ROW(res_nquerydomain) RESOLVER(CALL(&state, NO_NAME, NO_NAME, C_IN, T_A, OUT, 0));
  ROW(res_nsend) RESOLVER(CALL(&state, OUT, 0, OUT, 0));
}

// Opening, reading and closing one database, as setpwent, getpwent and endpwent do.
#define DATABASE(name, ...) \
  RAW(void, "set" #name "ent") VOID(0); \
  RAW(void *, "get" #name "ent") CALL(); \
  RAW(int, "get" #name "ent_r") CALL(__VA_ARGS__); \
  RAW(void, "end" #name "ent") VOID()
#define RECORDS(statement) { utmpname("./output"); statement; }

static void database_calls(void) {
  struct utmp record = {.ut_type = USER_PROCESS, .ut_id = "id", .ut_line = "line"};

  DATABASE(host, RESULT, OUT);
  DATABASE(net, RESULT, OUT);
  DATABASE(proto, RESULT);
  DATABASE(serv, RESULT);
  DATABASE(pw, RESULT);
  DATABASE(gr, RESULT);
  ROW(getnetbyname) CALL("loopback");
  ROW(getnetbyname_r) CALL("loopback", RESULT, OUT);
  ROW(getnetbyaddr) CALL(127 << 24, AF_INET);
  ROW(getnetbyaddr_r) CALL(127 << 24, AF_INET, RESULT, OUT);
  ROW(getprotobyname) CALL("udp");
  ROW(getprotobyname_r) CALL("udp", RESULT);
  ROW(getprotobynumber) CALL(IPPROTO_UDP);
  ROW(getprotobynumber_r) CALL(IPPROTO_UDP, RESULT);
  ROW(getservbyname) CALL("echo", NULL);
  ROW(getservbyname_r) CALL("echo", NULL, RESULT);
  ROW(getservbyport) CALL(7 << 8, NULL);
  ROW(getservbyport_r) CALL(7 << 8, NULL, RESULT);
  ROW(getpwnam) CALL("root");
  ROW(getpwnam_r) CALL("root", RESULT);
  ROW(getpwuid) CALL(0);
  ROW(getpwuid_r) CALL(0, RESULT);
  ROW(fgetpwent) CALL(stream);
  ROW(fgetpwent_r) CALL(stream, RESULT);
  ROW(putpwent) CALL(&(struct passwd){.pw_name = "user"}, stream);
  ROW(getgrnam) CALL("root");
  ROW(getgrnam_r) CALL("root", RESULT);
  ROW(getgrgid) CALL(0);
  ROW(getgrgid_r) CALL(0, RESULT);
  ROW(fgetgrent) CALL(stream);
  ROW(fgetgrent_r) CALL(stream, RESULT);
  ROW(putgrent) CALL(&(struct group){.gr_name = "group"}, stream);
  ROW(getgrouplist) CALL("root", 0, OUT, &(int){64});
  ROW(initgroups) CALL("root", 0);
  ROW(setspent) { forbid_descriptors(); VOID(); }
  ROW(getspent) { forbid_descriptors(); CALL(); }
  ROW(getspent_r) { forbid_descriptors(); CALL(RESULT); }
  ROW(endspent) VOID();
  ROW(getspnam) { forbid_descriptors(); CALL("user"); }
  ROW(getspnam_r) { forbid_descriptors(); CALL("user", RESULT); }
  ROW(getlogin) CALL();
  ROW(getlogin_r) CALL(buffer, 64);
  RAW(int, "__getlogin_r_chk") CALL(buffer, 64L, sizeof buffer);
  ROW(cuserid) CALL(buffer);
  ROW(setusershell) VOID();
  ROW(getusershell) CALL();
  ROW(endusershell) VOID();

  ROW(setutent) RECORDS(VOID());
  ROW(getutent) RECORDS(CALL());
  ROW(getutent_r) RECORDS(CALL(OUT, OUT));
  ROW(getutid) RECORDS(CALL(&record));
  ROW(getutid_r) RECORDS(CALL(&record, OUT, OUT));
  ROW(getutline) RECORDS(CALL(&record));
  ROW(getutline_r) RECORDS(CALL(&record, OUT, OUT));
  ROW(pututline) RECORDS(CALL(&record));
  ROW(endutent) RECORDS(VOID());
  ROW(updwtmp) VOID("./output", &record);
  ROW(setutxent) RECORDS(VOID());
  ROW(getutxent) RECORDS(CALL());
  ROW(getutxid) RECORDS(CALL((void *)&record));
  ROW(getutxline) RECORDS(CALL((void *)&record));
  ROW(pututxline) RECORDS(CALL((void *)&record));
  ROW(endutxent) RECORDS(VOID());
  ROW(updwtmpx) VOID("./output", (void *)&record);
  ROW(setmntent) CALL("file", "r");
  ROW(getmntent) CALL(stream);
  ROW(getmntent_r) CALL(stream, OUT, buffer, sizeof buffer);
  ROW(addmntent) CALL(stream, &(struct mntent){"a", "b", "c", "d", 0, 0});
  ROW(endmntent) CALL(stream);

  ROW(getrandom) CALL(buffer, 4, 0);
  ROW(getentropy) CALL(buffer, 4);
  ROW(arc4random) VOID();
  ROW(arc4random_buf) VOID(buffer, 4);
  ROW(arc4random_uniform) VOID(6);
  ROW(getloadavg) CALL(OUT, 3);
  ROW(get_nprocs) CALL();
  ROW(get_nprocs_conf) CALL();
}

void network_calls(void) { socket_calls(), queue_calls(), host_calls(), database_calls(); }
