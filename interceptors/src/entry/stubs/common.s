// What the stubs of all processors share. Each defines `rtsan_jump` and `rtsan_stub_code`.
//
// A stub's `gate` says when it takes the slow path: `always`; on a `known` thread; or while
// `checking`. A `direct` stub is like the last, and otherwise lifts the trap for its call.

.hidden {slots}, {intercepted}, {returned}, {library_loaded}, {print_summary}, {no_handlers}
.hidden {copy}, {fill}, {compare}, {length}

// Weak, like the stubs, so that a program's own definition wins when it links the static library.
    .weak __gmon_start__
    .type __gmon_start__, @function
__gmon_start__:
    rtsan_jump {library_loaded}

    .weak __sanitizer_report_error_summary
    .type __sanitizer_report_error_summary, @function
__sanitizer_report_error_summary:
rtsan_label __rtsan_default_summary
    rtsan_jump {print_summary}

// The shared library has an unwinder of its own, which cannot act on the state of the program's when
// that passes through our frames. They hold no destructors, so they claim to have no handlers.
rtsan_label __wrap__Unwind_GetLanguageSpecificData
    rtsan_jump {no_handlers}

// Our own code calls these in place of libc's. See `sys/strings.rs`.
rtsan_label memcpy
rtsan_label memmove
    rtsan_jump {copy}
rtsan_label memset
    rtsan_jump {fill}
rtsan_label memcmp
rtsan_label bcmp
    rtsan_jump {compare}
rtsan_label strlen
    rtsan_jump {length}

.macro rtsan_stub index, gate, name
    .balign {stub_bytes}
    .type __rtsan_stub_\index, @function
rtsan_label __rtsan_stub_\index
    .ifnb \name
        .weak \name
        .type \name, @function
\name:
    .endif
    rtsan_stub_code \index, \gate
    .ifnb \name
        .size \name, . - \name
    .endif
.endm

    .balign {stub_bytes}
    .cfi_startproc
