/* rtsan.h: marks real-time code for the rtsan real-time sanitizer. C99 and C++11 upward.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 *   RTSAN_NONBLOCKING_SCOPE;     the rest of this block must not allocate, lock, sleep or do I/O
 *   RTSAN_DISABLED_SCOPE;        the rest of this block is not checked
 *   RTSAN_BLOCKING();            real-time code must not call this function
 *   RTSAN_CHECK_SCOPE(&found);   for tests: a nonblocking scope whose violations go to `found`
 *
 * Nothing has to be linked: the program then runs unchecked, and is checked under rtsan-run.
 * Defining RTSAN_OFF compiles the marks away, as does any platform but Linux.
 * Names that end in an underscore are private. */
#ifndef RTSAN_H
#define RTSAN_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if !defined(RTSAN_OFF) && defined(__linux__) && defined(__GNUC__) && !defined(__ANDROID__)
#define RTSAN_ON_
#endif

/* The runtime ties a scope to the frame that calls it, which must be the user's even at -O0. */
#if !defined(__GNUC__)
#define RTSAN_INLINE_ inline
#elif defined(__cplusplus)
#define RTSAN_INLINE_ inline __attribute__((__always_inline__))
#else /* Not static, which C forbids the user's own inline functions to call. */
#define RTSAN_INLINE_ extern __inline__ __attribute__((__always_inline__, __gnu_inline__))
#endif

#ifdef __cplusplus
extern "C++" { /* This header may be included inside extern "C". */
#include <string>
}
#define RTSAN_NULL_ nullptr
extern "C" {
#else
#define RTSAN_NULL_ NULL
#endif

/* One distinct stack that violated. The strings live until the process ends. */
struct rtsan_violation {
  const char *function; /* "malloc" */
  const char *kind;     /* "alloc", "lock", "wake", "io", "sleep", "blocking"... */
  size_t count;
  uint32_t id;
};

#define RTSAN_MAX_VIOLATIONS 128

/* What a block did, complete once the block is left. */
struct rtsan_violations {
  size_t total;  /* every occurrence, even of stacks that did not fit in the list */
  size_t length; /* of the list */
  struct rtsan_violation list[RTSAN_MAX_VIOLATIONS];
};

struct rtsan_capture {
  struct rtsan_violation *violations;
  size_t capacity, length, total;
  struct rtsan_capture *outer; /* this and the rest are the runtime's */
  uintptr_t jump_limit;
};

/* ---- Finding the runtime ---- */

#ifdef RTSAN_ON_

/* Lets a [[clang::nonblocking]] function use the marks under -Wfunction-effects. */
#if defined(__clang__) && __has_attribute(__nonblocking__)
#define RTSAN_SAFE_ __attribute__((__nonblocking__))
#else
#define RTSAN_SAFE_
#endif

/* Unlike a weak declaration, this leaves the program's own references to the symbol strong. */
#define RTSAN_WEAK_(symbol) __attribute__((__weakref__(symbol)))

#define RTSAN_HOOKS_(X)                                     \
  X(void, realtime_enter, (void) RTSAN_SAFE_)               \
  X(void, realtime_exit, (void) RTSAN_SAFE_)                \
  X(void, disable, (void) RTSAN_SAFE_)                      \
  X(void, enable, (void) RTSAN_SAFE_)                       \
  X(void, notify_blocking_call, (const char *) RTSAN_SAFE_) \
  X(void, capture_begin, (struct rtsan_capture *))          \
  X(void, capture_end, (struct rtsan_capture *))            \
  X(size_t, describe, (uint32_t, char *, size_t))
#define RTSAN_FIELD_(result, name, parameters) result(*name) parameters;
#define RTSAN_IMPORT_(result, name, parameters) \
  static result rtsan_weak_##name##_ parameters RTSAN_WEAK_("__rtsan_" #name);
#define RTSAN_ADDRESS_(result, name, parameters) rtsan_weak_##name##_,
#define RTSAN_LOOK_UP_(result, name, parameters)              \
  address = rtsan_weak_dlsym_(RTSAN_NULL_, "__rtsan_" #name); \
  memcpy(&rtsan_hooks_v1_.name, &address, sizeof address);

RTSAN_HOOKS_(RTSAN_IMPORT_)
static void *rtsan_weak_dlsym_(void *, const char *) RTSAN_WEAK_("dlsym");
static char *rtsan_weak_dlerror_(void) RTSAN_WEAK_("dlerror");

/* Weak references neither pull in librtsan.a nor keep librtsan.so under --as-needed. This strong
 * one does both, since the runtime intercepts the function, and otherwise libc satisfies it. */
int rtsan_anchor_(void) __asm__("sched_yield");

/* One copy for each executable or shared library. A hook is null when no runtime has it. */
struct rtsan_hooks_ {
  RTSAN_HOOKS_(RTSAN_FIELD_)
  int (*anchor)(void);
  size_t looked_up;
};
extern struct rtsan_hooks_ rtsan_hooks_v1_ __attribute__((__visibility__("hidden")));
__attribute__((__weak__)) struct rtsan_hooks_ rtsan_hooks_v1_ = {
    RTSAN_HOOKS_(RTSAN_ADDRESS_) rtsan_anchor_, 0};

/* In an executable, a linker may settle the weak references as null. So ask the loader too: now,
 * because dlsym locks and allocates. */
static void rtsan_look_up_(void) {
  void *(*volatile has_dlsym)(void *, const char *) = rtsan_weak_dlsym_;
  int saved_errno = errno;
  void *address;
  if (rtsan_hooks_v1_.realtime_enter || rtsan_hooks_v1_.looked_up++ || !has_dlsym) return;
  if (rtsan_weak_dlsym_(RTSAN_NULL_, "__rtsan_realtime_enter")) {
    RTSAN_HOOKS_(RTSAN_LOOK_UP_)
  }
  while (rtsan_weak_dlerror_()) { /* The first call takes our error; the second frees it. */
  }
  errno = saved_errno;
}

/* Runs before all the program's own constructors, whose priorities start at 101. */
static void (*rtsan_constructor_)(void)
    __attribute__((__used__, __section__(".init_array.00100"))) = rtsan_look_up_;

/* The functions that this executable or library may define for the runtime, or null. Nothing in the
 * program calls them, so these references keep them from link-time optimization and --gc-sections. */
static const char *rtsan_weak_options_(void) RTSAN_WEAK_("__rtsan_default_options");
static const char *rtsan_weak_suppressions_(void) RTSAN_WEAK_("__rtsan_default_suppressions");
static void rtsan_weak_summary_(const char *) RTSAN_WEAK_("__sanitizer_report_error_summary");
struct rtsan_overrides_ {
  const char *(*options)(void);
  const char *(*suppressions)(void);
  void (*summary)(const char *);
};
extern struct rtsan_overrides_ rtsan_overrides_v1_ __attribute__((__visibility__("hidden")));
__attribute__((__weak__, __used__)) struct rtsan_overrides_ rtsan_overrides_v1_ = {
    rtsan_weak_options_, rtsan_weak_suppressions_, rtsan_weak_summary_};

/* An ELF note, of owner "rtsan.h" and type 1, leads the runtime to them even in a stripped file. */
__asm__(".pushsection .note.rtsan.h, \"a\", %note\n"
        ".balign 4\n"
        ".long 8, 4, 1\n"
        ".asciz \"rtsan.h\"\n"
        ".long rtsan_overrides_v1_ - .\n"
        ".popsection");

#define RTSAN_HAS_(hook) (rtsan_hooks_v1_.hook != RTSAN_NULL_)
/* The empty statement prevents a tail call, which would hide the user's frame. */
#define RTSAN_CALL_(hook, arguments)           \
  if (__builtin_expect(RTSAN_HAS_(hook), 0)) { \
    rtsan_hooks_v1_.hook arguments;            \
    __asm__ __volatile__("");                  \
  }

#else
#define RTSAN_HAS_(hook) 0
#define RTSAN_CALL_(hook, arguments)
#endif

/* ---- Marks ---- */

/* clang-format off */
RTSAN_INLINE_ char rtsan_enter_(void) { RTSAN_CALL_(realtime_enter, ()) return 0; }
RTSAN_INLINE_ void rtsan_exit_(const char *guard) { (void)guard; RTSAN_CALL_(realtime_exit, ()) }
RTSAN_INLINE_ char rtsan_disable_(void) { RTSAN_CALL_(disable, ()) return 0; }
RTSAN_INLINE_ void rtsan_enable_(const char *guard) { (void)guard; RTSAN_CALL_(enable, ()) }
RTSAN_INLINE_ void rtsan_blocking_(const char *name) {
  (void)name;
  RTSAN_CALL_(notify_blocking_call, (name))
}
/* clang-format on */

#define RTSAN_PASTE_(prefix, number) prefix##number##_
#define RTSAN_NUMBERED_(prefix, number) RTSAN_PASTE_(prefix, number)
#if defined(__clang__) && __clang_major__ >= 20 /* It calls __COUNTER__ an extension. */
#define RTSAN_UNIQUE_                                                                       \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wc2y-extensions\"") \
  RTSAN_NUMBERED_(rtsan_scope_, __COUNTER__) _Pragma("clang diagnostic pop")
#else
#define RTSAN_UNIQUE_ RTSAN_NUMBERED_(rtsan_scope_, __COUNTER__)
#endif
#define RTSAN_GUARD_(type, end) __attribute__((__cleanup__(end), __unused__)) type RTSAN_UNIQUE_

#ifdef RTSAN_ON_
#define RTSAN_NONBLOCKING_SCOPE RTSAN_GUARD_(const char, rtsan_exit_) = rtsan_enter_()
#define RTSAN_DISABLED_SCOPE RTSAN_GUARD_(const char, rtsan_enable_) = rtsan_disable_()
#define RTSAN_BLOCKING() rtsan_blocking_(__func__)
#else
#define RTSAN_NONBLOCKING_SCOPE enum { RTSAN_UNIQUE_ }
#define RTSAN_DISABLED_SCOPE RTSAN_NONBLOCKING_SCOPE
#define RTSAN_BLOCKING() ((void)0)
#endif

/* ---- Tests ---- */

/* Whether the rtsan runtime is in this process, as RTSAN_CHECK_SCOPE needs. */
RTSAN_INLINE_ int rtsan_is_active(void) { return RTSAN_HAS_(capture_begin); }

/* How often a function ("malloc") or a kind ("alloc") occurs in the list. */
RTSAN_INLINE_ size_t rtsan_count(const struct rtsan_violations *found, const char *name) {
  size_t count = 0, i;
  for (i = 0; i < found->length; i++) {
    const struct rtsan_violation *each = &found->list[i];
    if (!strcmp(each->function, name) || !strcmp(each->kind, name)) count += each->count;
  }
  return count;
}

/* Writes the full report, with its stack. Truncates and returns the length as snprintf does. */
RTSAN_INLINE_ size_t rtsan_describe(const struct rtsan_violation *which, char *text, size_t size) {
#ifdef RTSAN_ON_
  if (RTSAN_HAS_(describe)) return rtsan_hooks_v1_.describe(which->id, text, size);
#endif
  (void)which;
  if (size) *text = 0;
  return 0;
}

struct rtsan_check_ {
  struct rtsan_capture capture;
  struct rtsan_violations *found;
};

RTSAN_INLINE_ struct rtsan_check_ *rtsan_check_begin_(struct rtsan_check_ *check,
                                                      struct rtsan_violations *found) {
  if (!rtsan_is_active()) {
    fputs("rtsan: cannot check a block without the rtsan runtime: use rtsan-run or link with "
          "-lrtsan, and don't define RTSAN_OFF\n",
          stderr);
    exit(125);
  }
  memset(check, 0, sizeof *check);
  check->capture.violations = found->list;
  check->capture.capacity = RTSAN_MAX_VIOLATIONS;
  check->found = found;
  found->total = found->length = 0;
  RTSAN_CALL_(capture_begin, (&check->capture))
  rtsan_enter_();
  return check;
}

RTSAN_INLINE_ void rtsan_check_end_(struct rtsan_check_ *const *guard) {
  struct rtsan_check_ *check = *guard;
  rtsan_exit_(RTSAN_NULL_);
  RTSAN_CALL_(capture_end, (&check->capture))
  check->found->total = check->capture.total;
  check->found->length = check->capture.length;
}

#define RTSAN_CHECK_SCOPE(found) RTSAN_CHECK_SCOPE_(RTSAN_NUMBERED_(rtsan_check_, __LINE__), found)
#define RTSAN_CHECK_SCOPE_(check, found) \
  struct rtsan_check_ check;             \
  RTSAN_GUARD_(struct rtsan_check_ *const, rtsan_check_end_) = rtsan_check_begin_(&check, found)

#ifdef __cplusplus
} /* extern "C" */

extern "C++" {
namespace rtsan {
/* Files built with and without RTSAN_OFF must not share one definition. */
#ifdef RTSAN_ON_
inline namespace on {
#else
inline namespace off {
#endif

/* RTSAN_NONBLOCKING_SCOPE as a local variable. */
class NonblockingScope {
 public:
  RTSAN_INLINE_ NonblockingScope() noexcept { rtsan_enter_(); }
  RTSAN_INLINE_ ~NonblockingScope() { rtsan_exit_(nullptr); }
  NonblockingScope(const NonblockingScope &) = delete;
  NonblockingScope &operator=(const NonblockingScope &) = delete;
};

/* RTSAN_DISABLED_SCOPE as a local variable. */
class DisabledScope {
 public:
  RTSAN_INLINE_ DisabledScope() noexcept { rtsan_disable_(); }
  RTSAN_INLINE_ ~DisabledScope() { rtsan_enable_(nullptr); }
  DisabledScope(const DisabledScope &) = delete;
  DisabledScope &operator=(const DisabledScope &) = delete;
};

struct Violations : rtsan_violations {
  bool empty() const noexcept { return total == 0; }
  size_t count(const char *name) const noexcept { return rtsan_count(this, name); }
  const rtsan_violation *begin() const noexcept { return list; }
  const rtsan_violation *end() const noexcept { return list + length; }

  /* The full reports, for a failed assertion. */
  std::string report() const {
    RTSAN_DISABLED_SCOPE;
    std::string text;
    for (const rtsan_violation &each : *this) {
      std::string one(rtsan_describe(&each, nullptr, 0) + 1, '\0');
      rtsan_describe(&each, &one[0], one.size());
      text += one.c_str();
    }
    return text;
  }
};

/* Runs `block` as real-time code and returns its violations. An exception passes through. */
template <class Block>
RTSAN_INLINE_ Violations check(Block &&block) {
  struct Scope {
    struct rtsan_check_ state, *guard;
    RTSAN_INLINE_ explicit Scope(Violations *into)
        : state(), guard(rtsan_check_begin_(&state, into)) {}
    RTSAN_INLINE_ ~Scope() { rtsan_check_end_(&guard); }
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
  };
  Violations found{};
  {
    const Scope scope(&found);
    static_cast<void>(static_cast<Block &&>(block)());
  }
  return found;
}

} /* inline namespace */
} /* namespace rtsan */
} /* extern "C++" */
#endif

#endif
