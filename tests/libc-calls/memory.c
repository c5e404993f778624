// The allocator and the address space.
#include "call.h"
#include <execinfo.h>
#include <glob.h>
#include <malloc.h>
#include <regex.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <wchar.h>
#include <wordexp.h>

void memory_calls(void) {
  static void *block, *page;
  static regex_t regex;
  static struct hsearch_data table;
  if (!block) block = aligned_alloc(64, 64);
  if (!page) page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

  ROW(malloc) CALL(8);
  ROW(calloc) CALL(2, 8);
  ROW(realloc) CALL(block, 128);
  ROW(reallocarray) CALL(block, 2, 128);
  ROW(free) VOID(block);
  RAW(void, "cfree") VOID(block);
  RAW(void, "free_sized") { void *p = malloc(8); VOID(p, 8L); }
  RAW(void, "free_aligned_sized") VOID(block, 64L, 64L);
  ROW(memalign) CALL(64, 8);
  ROW(aligned_alloc) CALL(64, 64);
  ROW(posix_memalign) CALL(OUT, 64, 8);
  ROW(valloc) CALL(8);
  ROW(pvalloc) CALL(8);
  ROW(malloc_trim) VOID(0);
  ROW(mallinfo) VOID();
  ROW(mallinfo2) VOID();
  ROW(mallopt) CALL(M_TRIM_THRESHOLD, 1 << 20);
  ROW(malloc_info) CALL(0, stream);
  ROW(malloc_stats) VOID();

  ROW(strdup) CALL("text");
  ROW(strndup) CALL("text", 2);
  ROW(wcsdup) CALL(L"text");
  ROW(asprintf) CALL(OUT, "%d %g", 1, 2.5);
  RAW(int, "__asprintf_chk") CALL(OUT, 1, "%d %g", 1, 2.5);
  ROW(vasprintf) CALL(OUT, "%s", arguments);
  RAW(int, "__vasprintf_chk") CALL(OUT, 1, "%s", arguments);
  ROW(backtrace_symbols) CALL(&page, 1);
  ROW(backtrace_symbols_fd) VOID(&page, 1, file);
  ROW(regcomp) CALL(&regex, "t.*t", 0);
  ROW(regexec) { regcomp(&regex, "t.*t", 0); CALL(&regex, "text", 0, NULL, 0); }
  ROW(re_search) { regcomp(&regex, "t.*t", 0); CALL(&regex, "text", 4, 0, 4, NULL); }
  ROW(re_match) { regcomp(&regex, "t.*t", 0); CALL(&regex, "text", 4, 0, NULL); }
  ROW(regfree) { regcomp(&regex, "t.*t", 0); VOID(&regex); }
  ROW(hcreate) CALL(8);
  ROW(hcreate_r) CALL(8, &table);
  ROW(hdestroy) { hcreate(8); VOID(); }
  ROW(hdestroy_r) { hcreate_r(8, &table); VOID(&table); }
  ROW(glob) CALL("f*", 0, NULL, OUT);
  ROW(globfree) { glob_t found; glob("f*", 0, NULL, &found); VOID(&found); }
  ROW(wordexp) CALL("f*", OUT, WRDE_NOCMD);
  ROW(wordfree) { wordexp_t found; wordexp("f*", &found, WRDE_NOCMD); VOID(&found); }

  ROW(brk) { void *top = sbrk(0); CALL(top); }
  ROW(sbrk) CALL(4096);
  ROW(mmap) CALL(NULL, 4096, PROT_READ, MAP_PRIVATE, file, 0);
  ROW(munmap) CALL(page, 4096);
  ROW(mremap) CALL(page, 4096, 8192, MREMAP_MAYMOVE);
  ROW(remap_file_pages) CALL(page, 4096, 0, 0, 0);
  ROW(mprotect) CALL(page, 4096, PROT_READ);
  ROW(pkey_mprotect) CALL(page, 4096, PROT_READ, -1);
  ROW(pkey_alloc) CALL(0, 0);
  ROW(pkey_free) { int key = pkey_alloc(0, 0); CALL(key); }
  RAW(int, "mseal") CALL(page, 4096L, 0L);
  ROW(madvise) CALL(page, 4096, MADV_WILLNEED);
  ROW(posix_madvise) CALL(page, 4096, POSIX_MADV_WILLNEED);
  ROW(process_madvise) CALL(-1, &vector, 1, MADV_COLD, 0);
  ROW(mincore) CALL(page, 4096, OUT);
  ROW(msync) CALL(page, 4096, MS_SYNC);
  ROW(mlock) CALL(page, 4096);
  ROW(mlock2) CALL(page, 4096, 0);
  ROW(munlock) CALL(page, 4096);
  ROW(mlockall) CALL(MCL_FUTURE | MCL_ONFAULT);
  ROW(munlockall) CALL();

#define SEGMENT(statement) { int id = shmget(IPC_PRIVATE, 4096, 0600); statement; shmctl(id, IPC_RMID, NULL); }
  ROW(shmget) CALL(IPC_PRIVATE, 0, 0600);
  ROW(shmat) SEGMENT(CALL(id, NULL, 0));
  ROW(shmdt) SEGMENT(void *attached = shmat(id, NULL, 0); CALL(attached));
  ROW(shmctl) SEGMENT(CALL(id, IPC_STAT, OUT));
  ROW(shm_open) { CALL(unique, O_CREAT | O_RDWR, 0600); shm_unlink(unique); }
  ROW(shm_unlink) { shm_open(unique, O_CREAT | O_RDWR, 0600); CALL(unique); }
  ROW(memfd_create) CALL("name", 0);
}
