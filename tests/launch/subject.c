/* Makes one violation, then does what its arguments say, in order. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void __rtsan_realtime_enter(void);
void __rtsan_realtime_exit(void);

static void *volatile kept;

static void violate(void) {
    __rtsan_realtime_enter();
    kept = malloc(1);
    __rtsan_realtime_exit();
}

static void violate_again(void) {
    __rtsan_realtime_enter();
    free(kept);
    __rtsan_realtime_exit();
}

/* Prints each signal that comes, up to SIGRTMAX, which is always delivered last. */
static void list_signals(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    puts("listening");
    for (siginfo_t info; sigwaitinfo(&all, &info) != SIGRTMAX;) {
        if (info.si_code == SI_QUEUE)
            printf("got %d with %d\n", info.si_signo, info.si_value.sival_int);
        else
            printf("got %d\n", info.si_signo);
    }
}

int main(int count, char **words) {
    setvbuf(stdout, NULL, _IONBF, 0);
    violate();
    for (int at = 1; at < count; at++) {
        const char *word = words[at];
        if (!strcmp(word, "pid")) printf("pid %d parent %d.\n", getpid(), getppid());
        else if (!strcmp(word, "say")) printf("<%s>\n", words[++at]);
        else if (!strcmp(word, "again")) violate_again();
        else if (!strcmp(word, "list")) list_signals();
        else if (!strcmp(word, "stubborn")) signal(SIGTERM, SIG_IGN);
        else if (!strcmp(word, "raise")) raise(atoi(words[++at]));
        else if (!strcmp(word, "exit")) return atoi(words[++at]);
        else if (!strcmp(word, "line")) while (getchar() > '\n') {}
        else if (!strcmp(word, "forever")) for (;;) pause();
        else if (!strcmp(word, "await")) for (at++; access(words[at], F_OK);) usleep(5000);
        else if (!strcmp(word, "detach")) { if (fork()) return 0; setsid(); }
        else abort();
    }
    return 0;
}
