// Stdio, messages and terminals.
#include "call.h"
#include <err.h>
#include <error.h>
#include <fmtmsg.h>
#include <netdb.h>
#include <pty.h>
#include <stdio_ext.h>
#include <sys/klog.h>
#include <syslog.h>
#include <termios.h>
#include <utmp.h>
#include <wchar.h>

// More of each than fit in registers.
#define NUMBERS "%d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g", 1, 2, 3, 4, 5, 6, 77, .1, .2, .3, .4, .5, .6, .7, .8, .999

static void byte_calls(void) {
  ROW(fopen) CALL("file", "r");
  ROW(fdopen) CALL(file, "r");
  ROW(freopen) CALL("new", "w", stream);
  ROW(fopencookie) CALL(NULL, "w", (cookie_io_functions_t){0});
  ROW(fmemopen) CALL(buffer, 4, "r");
  ROW(open_memstream) CALL(OUT, OUT);
  ROW(open_wmemstream) CALL(OUT, OUT);
  ROW(tmpfile) CALL();
  ROW(fclose) CALL(stream);
  ROW(fcloseall) CALL();
  ROW(fflush) { fputs("text", stream); CALL(stream); }
  ROW(_flushlbf) VOID();
  RAW(void, "_IO_flush_all_linebuffered") VOID();
  ROW(setbuf) VOID(stream, buffer);
  ROW(setbuffer) VOID(stream, buffer, 64);
  ROW(setlinebuf) VOID(stream);
  ROW(setvbuf) CALL(stream, buffer, _IOFBF, 64);
  ROW(fseek) CALL(stream, 2, SEEK_SET);
  ROW(fseeko) CALL(stream, 2, SEEK_SET);
  ROW(rewind) VOID(stream);
  ROW(ftell) CALL(stream);
  ROW(ftello) CALL(stream);
  ROW(fgetpos) CALL(stream, OUT);
  ROW(fsetpos) CALL(stream, OUT);
  ROW(flockfile) VOID(stream);
  ROW(funlockfile) { flockfile(stream); VOID(stream); }
  ROW(feof) CALL(stream);
  ROW(ferror) CALL(stream);
  ROW(clearerr) VOID(stream);

  ROW(fread) CALL(buffer, 2, 3, stream);
  RAW(size_t, "__fread_chk") CALL(buffer, sizeof buffer, 2L, 3L, stream);
  ROW(fgetc) CALL(stream);
  ROW(getc) CALL(stream);
  ROW(getchar) CALL();
  ROW(getw) CALL(stream);
  ROW(ungetc) CALL('x', stream);
  ROW(fgets) CALL(buffer, 8, stream);
  RAW(char *, "__fgets_chk") CALL(buffer, sizeof buffer, 8, stream);
  RAW(char *, "gets") CALL(buffer);
  RAW(char *, "__gets_chk") CALL(buffer, sizeof buffer);
  ROW(getline) CALL(OUT, OUT, stream);
  ROW(getdelim) CALL(OUT, OUT, ':', stream);
  ROW(scanf) CALL("%s", buffer);
  ROW(fscanf) CALL(stream, "%s", buffer);
  ROW(vscanf) CALL("%s", arguments);
  ROW(vfscanf) CALL(stream, "%s", arguments);
  RAW(int, "__uflow") CALL(stream);
  RAW(int, "__underflow") CALL(stream);

  ROW(fwrite) CALL(buffer, 2, 2, stream);
  ROW(fputc) CALL('x', stream);
  ROW(putc) CALL('x', stream);
  ROW(putchar) CALL('x');
  ROW(putw) CALL(7, stream);
  ROW(fputs) CALL("text", stream);
  ROW(puts) CALL("text");
  ROW(printf) CALL(NUMBERS);
  RAW(int, "__printf_chk") CALL(1, NUMBERS);
  ROW(fprintf) CALL(stream, NUMBERS);
  RAW(int, "__fprintf_chk") CALL(stream, 1, NUMBERS);
  ROW(dprintf) CALL(file, NUMBERS);
  RAW(int, "__dprintf_chk") CALL(file, 1, NUMBERS);
  ROW(vprintf) CALL("%s", arguments);
  RAW(int, "__vprintf_chk") CALL(1, "%s", arguments);
  ROW(vfprintf) CALL(stream, "%s", arguments);
  RAW(int, "__vfprintf_chk") CALL(stream, 1, "%s", arguments);
  ROW(vdprintf) CALL(file, "%s", arguments);
  RAW(int, "__vdprintf_chk") CALL(file, 1, "%s", arguments);
  RAW(int, "__overflow") CALL(stream, 'x');
}

static void wide_calls(void) {
  ROW(fwide) CALL(stream, 1);
  ROW(fgetwc) CALL(stream);
  ROW(getwc) CALL(stream);
  ROW(getwchar) CALL();
  ROW(ungetwc) { getwc(stream); CALL(L'x', stream); }
  ROW(fgetws) CALL(OUT, 8, stream);
  RAW(wchar_t *, "__fgetws_chk") CALL(OUT, 64L, 8, stream);
  ROW(wscanf) CALL(L"%s", buffer);
  ROW(fwscanf) CALL(stream, L"%s", buffer);
  ROW(vwscanf) CALL(L"%s", arguments);
  ROW(vfwscanf) CALL(stream, L"%s", arguments);
  RAW(wint_t, "__wuflow") CALL(stream);
  RAW(wint_t, "__wunderflow") CALL(stream);
  ROW(fputwc) CALL(L'x', stream);
  ROW(putwc) { fwide(stream, 1); CALL(L'x', stream); }
  ROW(putwchar) { fwide(stdout, 1); CALL(L'x'); }
  ROW(fputws) CALL(L"text", stream);
  ROW(wprintf) CALL(L"" NUMBERS);
  RAW(int, "__wprintf_chk") CALL(1, L"" NUMBERS);
  ROW(fwprintf) CALL(stream, L"" NUMBERS);
  RAW(int, "__fwprintf_chk") CALL(stream, 1, L"" NUMBERS);
  ROW(vwprintf) CALL(L"%s", arguments);
  RAW(int, "__vwprintf_chk") CALL(1, L"%s", arguments);
  ROW(vfwprintf) CALL(stream, L"%s", arguments);
  RAW(int, "__vfwprintf_chk") CALL(stream, 1, L"%s", arguments);
  RAW(wint_t, "__woverflow") CALL(stream, L'x');
}

// The message is masked out, so nothing goes to the machine's log.
#define UNLOGGED(statement) { setlogmask(LOG_MASK(LOG_EMERG)); statement; }

static void message_calls(void) {
  ROW(perror) VOID("text");
  ROW(herror) VOID("text");
  ROW(psignal) VOID(SIGINT, "text");
  ROW(psiginfo) VOID(&(siginfo_t){.si_signo = SIGINT}, "text");
  ROW(error) VOID(0, EINTR, "%s", "text");
  ROW(error_at_line) VOID(0, EINTR, "file", 1, "%s", "text");
  ROW(err) VOID(0, "%s", "text");
  ROW(errx) VOID(0, "%s", "text");
  ROW(verr) VOID(0, "%s", arguments);
  ROW(verrx) VOID(0, "%s", arguments);
  ROW(warn) VOID("%s", "text");
  ROW(warnx) VOID("%s", "text");
  ROW(vwarn) VOID("%s", arguments);
  ROW(vwarnx) VOID("%s", arguments);
  ROW(fmtmsg) CALL(MM_PRINT, "a:b", MM_INFO, "text", NULL, NULL);
  ROW(openlog) VOID("name", LOG_ODELAY, LOG_USER);
  ROW(closelog) VOID();
  ROW(setlogmask) CALL(0);
  ROW(syslog) UNLOGGED(VOID(LOG_DEBUG, "%s", "text"));
  RAW(void, "__syslog_chk") UNLOGGED(VOID(LOG_DEBUG, 1, "%s", "text"));
  ROW(vsyslog) UNLOGGED(VOID(LOG_DEBUG, "%s", arguments));
  RAW(void, "__vsyslog_chk") UNLOGGED(VOID(LOG_DEBUG, 1, "%s", arguments));
  ROW(klogctl) CALL(-1, NULL, 0);
}

#define TERMINAL(statement) { int master, slave; struct termios mode; openpty(&master, &slave, NULL, NULL, NULL); tcgetattr(slave, &mode); statement; }

static void terminal_calls(void) {
  ROW(isatty) TERMINAL(CALL(slave));
  ROW(ttyname) TERMINAL(CALL(slave));
  ROW(ttyname_r) TERMINAL(CALL(slave, buffer, 64));
  RAW(int, "__ttyname_r_chk") TERMINAL(CALL(slave, buffer, 64L, sizeof buffer));
  ROW(tcgetattr) TERMINAL(CALL(slave, &mode));
  ROW(tcsetattr) TERMINAL(CALL(slave, TCSANOW, &mode));
  ROW(tcdrain) TERMINAL(CALL(slave));
  ROW(tcflow) TERMINAL(CALL(slave, TCOON));
  ROW(tcflush) TERMINAL(CALL(slave, TCIOFLUSH));
  ROW(tcsendbreak) TERMINAL(CALL(slave, 0));
  ROW(tcgetpgrp) TERMINAL(CALL(master));
  ROW(tcsetpgrp) TERMINAL(CALL(slave, 0));
  ROW(tcgetsid) TERMINAL(CALL(slave));
  ROW(vhangup) { setsid(); CALL(); }
  ROW(getpass) { setsid(); CALL(""); } // with no terminal, it reads stdin
  ROW(posix_openpt) CALL(O_RDWR | O_NOCTTY);
  ROW(getpt) CALL();
  ROW(grantpt) TERMINAL(CALL(master));
  ROW(unlockpt) TERMINAL(CALL(master));
  ROW(ptsname) TERMINAL(CALL(master));
  ROW(ptsname_r) TERMINAL(CALL(master, buffer, 64));
  RAW(int, "__ptsname_r_chk") TERMINAL(CALL(master, buffer, 64L, sizeof buffer));
  ROW(openpty) CALL(OUT, OUT, NULL, NULL, NULL);
  ROW(login_tty) CALL(file);
  ROW(forkpty) { signal(SIGHUP, SIG_IGN); VARIES(OUT, NULL, NULL, NULL); }
}

void stream_calls(void) { byte_calls(), wide_calls(), message_calls(), terminal_calls(); }
