// Locks and waits, and the functions that take one of glibc's own locks.
#include "call.h"
#include <iconv.h>
#include <libintl.h>
#include <locale.h>
#include <netdb.h>
#include <nl_types.h>
#include <semaphore.h>
#include <shadow.h>
#include <sys/file.h>
#include <sys/sem.h>
#include <sys/time.h>
#include <threads.h>
#include <time.h>

static void synchronisation_calls(void) {
  static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
  static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
  pthread_spinlock_t spin;
  pthread_barrier_t barrier;
  mtx_t mtx;
  cnd_t cnd;
  sem_t sem;
  pthread_spin_init(&spin, 0), pthread_barrier_init(&barrier, NULL, 1), sem_init(&sem, 0, 1);
  mtx_init(&mtx, mtx_timed | mtx_recursive), cnd_init(&cnd);

  ROW(pthread_mutex_lock) CALL(&mutex);
  ROW(pthread_mutex_timedlock) CALL(&mutex, &zero);
  ROW(pthread_mutex_clocklock) CALL(&mutex, CLOCK_MONOTONIC, &zero);
  ROW(pthread_mutex_setprioceiling) CALL(&mutex, 1, OUT);
  ROW(pthread_mutex_unlock) { pthread_mutex_lock(&mutex); CALL(&mutex); }
  ROW(pthread_rwlock_rdlock) CALL(&rwlock);
  ROW(pthread_rwlock_wrlock) CALL(&rwlock);
  ROW(pthread_rwlock_timedrdlock) CALL(&rwlock, &zero);
  ROW(pthread_rwlock_timedwrlock) CALL(&rwlock, &zero);
  ROW(pthread_rwlock_clockrdlock) CALL(&rwlock, CLOCK_MONOTONIC, &zero);
  ROW(pthread_rwlock_clockwrlock) CALL(&rwlock, CLOCK_MONOTONIC, &zero);
  ROW(pthread_rwlock_unlock) { pthread_rwlock_rdlock(&rwlock); CALL(&rwlock); }
  ROW(pthread_spin_lock) CALL(&spin);
  ROW(pthread_cond_init) CALL(&cond, NULL);
  ROW(pthread_cond_destroy) CALL(&cond);
  ROW(pthread_cond_signal) CALL(&cond);
  ROW(pthread_cond_broadcast) CALL(&cond);
  ROW(pthread_cond_wait) CALL(&cond, &mutex); // returns at once, since the mutex is not held
  ROW(pthread_cond_timedwait) { pthread_mutex_lock(&mutex); CALL(&cond, &mutex, &zero); }
  ROW(pthread_cond_clockwait) { pthread_mutex_lock(&mutex); CALL(&cond, &mutex, CLOCK_MONOTONIC, &zero); }
  ROW(pthread_barrier_wait) CALL(&barrier);
  ROW(pthread_barrier_destroy) CALL(&barrier);
  ROW(mtx_lock) CALL(&mtx);
  ROW(mtx_timedlock) CALL(&mtx, &zero);
  ROW(mtx_unlock) { mtx_lock(&mtx); CALL(&mtx); }
  ROW(cnd_wait) CALL(&cnd, &mtx); // likewise
  ROW(cnd_timedwait) { mtx_lock(&mtx); CALL(&cnd, &mtx, &zero); }
  ROW(cnd_signal) CALL(&cnd);
  ROW(cnd_broadcast) CALL(&cnd);
  ROW(cnd_destroy) VOID(&cnd);
  ROW(sem_wait) CALL(&sem);
  ROW(sem_timedwait) CALL(&sem, &zero);
  ROW(sem_clockwait) CALL(&sem, CLOCK_MONOTONIC, &zero);
  ROW(sem_post) CALL(&sem);
  ROW(sem_open) { CALL(unique, O_CREAT, 0600, 1); sem_unlink(unique); }
  ROW(sem_close) { sem_t *named = sem_open(unique, O_CREAT, 0600, 1); sem_unlink(unique); CALL(named); }
  ROW(sem_unlink) { sem_open(unique, O_CREAT, 0600, 1); CALL(unique); }

#define SEMAPHORES(statement) { int id = semget(IPC_PRIVATE, 1, 0600); statement; semctl(id, 0, IPC_RMID); }
  ROW(semget) CALL(IPC_PRIVATE, 0, 0600);
  ROW(semop) SEMAPHORES(CALL(id, OUT, 1));
  ROW(semtimedop) SEMAPHORES(CALL(id, OUT, 1, &zero));
  ROW(semctl) SEMAPHORES(CALL(id, 0, SETVAL, 3));
  ROW(flock) CALL(file, LOCK_EX);
  ROW(lockf) CALL(file, F_LOCK, 0);
  ROW(lckpwdf) { forbid_descriptors(); CALL(); }
}

static void tick(void) {
  struct timeval period = {.tv_usec = 20000};
  signal(SIGALRM, (void *)do_nothing);
  setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

static void sleep_calls(void) {
  ROW(sleep) CALL(0);
  ROW(usleep) CALL(1);
  ROW(nanosleep) CALL(&zero, NULL);
  ROW(clock_nanosleep) CALL(CLOCK_MONOTONIC, 0, &zero, NULL);
  ROW(thrd_sleep) CALL(&zero, NULL);
  ROW(sched_yield) CALL();
  RAW(int, "pthread_yield") CALL();
  ROW(thrd_yield) VOID();
  ROW(pause) { tick(); CALL(); }
  ROW(sigsuspend) { pending_signal(); CALL(&no_signals); }
  RAW(int, "sigpause") { pending_signal(); CALL(0); }
  RAW(int, "__sigpause") { pending_signal(); CALL(SIGUSR1, 1); }
  RAW(int, "__xpg_sigpause") { pending_signal(); CALL(SIGUSR1); }
  ROW(sigwait) { sigset_t *set = pending_signal(); CALL(set, OUT); }
  ROW(sigwaitinfo) { sigset_t *set = pending_signal(); CALL(set, OUT); }
  ROW(sigtimedwait) { sigset_t *set = pending_signal(); CALL(set, OUT, &zero); }
}

static void inner_lock_calls(void) {
  static char state[64];
  struct tm date = {.tm_year = 100, .tm_mday = 1};

  ROW(rand) CALL();
  ROW(random) CALL();
  ROW(srand) VOID(2);
  ROW(srandom) VOID(2);
  ROW(initstate) CALL(2, state, sizeof state);
  ROW(setstate) { char *old = initstate(2, state, sizeof state); CALL(old); }

  ROW(tzset) VOID();
  ROW(localtime) CALL(OUT);
  ROW(localtime_r) CALL(OUT, OUT);
  ROW(gmtime) CALL(OUT);
  ROW(gmtime_r) CALL(OUT, OUT);
  ROW(mktime) CALL(&date);
  ROW(timelocal) CALL(&date);
  ROW(timegm) CALL(&date);
  ROW(ctime) CALL(OUT);
  ROW(ctime_r) CALL(OUT, buffer);
  ROW(getdate) { setenv("DATEMSK", "file", 1); CALL("user:x:1:1::/:/bin/sh"); }
  ROW(getdate_r) { setenv("DATEMSK", "file", 1); CALL("user:x:1:1::/:/bin/sh", OUT); }

  ROW(setlocale) CALL(LC_ALL, "C.UTF-8");
  ROW(newlocale) CALL(LC_ALL_MASK, "C.UTF-8", NULL);
  ROW(duplocale) CALL(LC_GLOBAL_LOCALE);
  ROW(freelocale) { locale_t copy = duplocale(LC_GLOBAL_LOCALE); VOID(copy); }
  ROW(iconv_open) CALL("UTF-8", "ASCII");
  ROW(iconv_close) { iconv_t converter = iconv_open("UTF-8", "ASCII"); CALL(converter); }
  ROW(gettext) CALL("text");
  ROW(dgettext) CALL("domain", "text");
  ROW(dcgettext) CALL("domain", "text", LC_MESSAGES);
  ROW(ngettext) CALL("text", "texts", 2);
  ROW(dngettext) CALL("domain", "text", "texts", 2);
  ROW(dcngettext) CALL("domain", "text", "texts", 2, LC_MESSAGES);
  ROW(textdomain) CALL("domain");
  ROW(bindtextdomain) CALL("domain", "folder");
  ROW(bind_textdomain_codeset) CALL("domain", "UTF-8");
  ROW(catopen) CALL("./file", 0);
  ROW(catclose) CALL((nl_catd)-1);
  ROW(strerror) CALL(EINTR);
  ROW(strerror_l) { locale_t copy = duplocale(LC_GLOBAL_LOCALE); CALL(EINTR, copy); }
  ROW(strerror_r) CALL(EINTR, buffer, sizeof buffer);
  RAW(int, "__xpg_strerror_r") CALL(EINTR, buffer, sizeof buffer);
  ROW(strsignal) CALL(SIGINT);
  ROW(gai_strerror) CALL(EAI_AGAIN);

  ROW(setenv) CALL("NAME", "value", 1);
  ROW(unsetenv) CALL("NAME");
  ROW(putenv) CALL("NAME=value");
  ROW(clearenv) CALL();
  ROW(on_exit) CALL((void *)do_nothing, NULL);
  RAW(int, "__cxa_atexit") CALL(do_nothing, NULL, NULL);
  RAW(int, "__cxa_at_quick_exit") CALL(do_nothing, NULL);
  RAW(int, "__cxa_thread_atexit_impl") CALL(do_nothing, NULL, buffer);
  ROW(pthread_atfork) CALL(NULL, NULL, NULL);
  RAW(int, "__register_atfork") CALL(NULL, NULL, NULL, NULL);
}

void lock_calls(void) { synchronisation_calls(), sleep_calls(), inner_lock_calls(); }
