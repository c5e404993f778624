// What the stubs of all processors share. Each defines `rtsan_jump` and `rtsan_stub_code`.

.hidden {slots}, {intercepted}, {returned}, {library_loaded}, {print_summary}

.pushsection .tbss.rtsan, "awT", @nobits
    .balign 8
    .type __rtsan_local, @tls_object
rtsan_label __rtsan_local
    .zero {local_bytes}
.popsection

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

.macro rtsan_stub index, gate, name
    .balign {stub_bytes}
    .type __rtsan_stub_\index, @function
rtsan_label __rtsan_stub_\index
    .ifnb \name
        .weak \name
        .type \name, @function
\name:
    .endif
    .ifc \gate,checking
        rtsan_stub_code \index, {checking}
    .endif
    .ifc \gate,counting
        rtsan_stub_code \index, {checking}, {calls_before_rest}
    .endif
    .ifc \gate,known
        rtsan_stub_code \index, {known}
    .endif
    .ifc \gate,always
        rtsan_stub_code \index
    .endif
    .ifnb \name
        .size \name, . - \name
    .endif
.endm

    .balign {stub_bytes}
    .cfi_startproc
