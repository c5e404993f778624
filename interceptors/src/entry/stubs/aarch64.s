// Every entry takes its word in x16.

.hidden {wide_at_risk}

// Puts the address of this thread's `Local` in \result.
.macro rtsan_local result, scratch
    mrs \result, tpidr_el0
    adrp \scratch, :gottprel:__rtsan_local
    ldr \scratch, [\scratch, :gottprel_lo12:__rtsan_local]
    add \result, \result, \scratch
.endm

// Stores or loads all of a `Registers` but its frame record.
.macro rtsan_each_pair operation
    \operation x0, x1, [sp, 16]
    \operation x2, x3, [sp, 32]
    \operation x4, x5, [sp, 48]
    \operation x6, x7, [sp, 64]
    \operation x8, x9, [sp, 80]
    \operation x10, x11, [sp, 96]
    \operation x12, x13, [sp, 112]
    \operation x14, x15, [sp, 128]
    \operation x16, x17, [sp, 144]
    \operation x18, x19, [sp, 160]
.endm

.macro rtsan_each_vector operation, kind, base, first
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
        .ifc \kind,q
            \operation q\n, [\base, \first + 16 * \n]
        .else
            \operation z\n, [\base, \first + \n, mul vl]
        .endif
    .endr
.endm

// The sixteen predicates take as much room as two vectors.
.macro rtsan_each_wide operation
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
        \operation p\n, [sp, \n, mul vl]
    .endr
    rtsan_each_vector \operation, z, sp, 2
.endm

// Fills a `Registers`, and calls `function` with it. Leaves the result in w17.
.macro rtsan_call_with_registers function
    sub sp, sp, 688
    .cfi_def_cfa_offset 688
    stp x29, x30, [sp]
    .cfi_offset x29, -688
    .cfi_offset x30, -680
    mov x29, sp
    .cfi_def_cfa_register x29
    rtsan_each_pair stp
    mov x0, x29
    adrp x17, {wide_at_risk}
    ldrb w17, [x17, :lo12:{wide_at_risk}]
    cbnz w17, 3f

    rtsan_each_vector str, q, x29, 176
    bl \function
    rtsan_each_vector ldr, q, x29, 176
    b 4f

    .arch_extension sve
3:  addvl sp, sp, -32
    addvl sp, sp, -2
    rtsan_each_wide str
    bl \function
    rtsan_each_wide ldr
    mov sp, x29
    .arch_extension nosve

4:  strb w0, [sp, 152]
    rtsan_each_pair ldp
    ldp x29, x30, [sp]
    .cfi_def_cfa_register sp
    .cfi_restore x29
    .cfi_restore x30
    add sp, sp, 688
    .cfi_def_cfa_offset 0
.endm

    .balign 16
rtsan_label __rtsan_gated_entry
    .cfi_startproc
    bti c
    str x16, [sp, -16]!
    .cfi_def_cfa_offset 16
    rtsan_local x17, x16
    ldr x16, [sp], 16
    .cfi_def_cfa_offset 0
    ldrh w17, [x17, {checking}]
    cbnz w17, __rtsan_slow_entry
    // A site starts with its target.
    ldr x16, [x16]
    br x16
    .cfi_endproc

    .balign 16
    .type __rtsan_slow_entry, @function
rtsan_label __rtsan_slow_entry
    .cfi_startproc
    bti c
    rtsan_call_with_registers {intercepted}
    tbnz w17, 0, 2f
    br x16

    // Call the function in the caller's place, so that it finds its stack arguments where they
    // were. x19 points at a `Return`, which holds the return address and the caller's x19.
    // The base is put 8 above the stack pointer: libgcc tells frames apart by it.
2:  .cfi_def_cfa_offset 8
    .cfi_escape 0x16, 31, 2, 0x8f, 0    // sp is as it is
    .cfi_escape 0x10, 30, 2, 0x83, 0    // return address at [x19]
    .cfi_escape 0x10, 19, 2, 0x83, 8    // x19 at [x19 + 8]
    blr x16
rtsan_label __rtsan_returned
    mov x16, x19
    ldp x30, x19, [x16]
    .cfi_def_cfa_offset 0
    .cfi_restore sp
    .cfi_restore x30
    .cfi_restore x19
    rtsan_call_with_registers {returned}
rtsan_label __rtsan_return
    bti c
    ret
    .cfi_endproc
    .size __rtsan_slow_entry, . - __rtsan_slow_entry

    .balign 16
rtsan_label __rtsan_closure_entry
    .cfi_startproc
    bti c
    ldp x16, x17, [x16]
    .irp n, 3,4,5,6
        fmov d\n, x17
    .endr
    br x16
    .cfi_endproc

.macro rtsan_jump function
    bti c
    b \function
.endm

// No thread is trapped here, so a direct stub is like any other.
.macro rtsan_stub_code index, gate
    bti c
    .ifnc \gate,always
        rtsan_local x16, x17
        .ifc \gate,known
            ldrb w16, [x16, {known}]
        .else
            ldrh w16, [x16, {checking}]
        .endif
        cbnz w16, 2f
        adrp x16, {slots} + 8 * \index
        ldr x16, [x16, :lo12:{slots} + 8 * \index]
        cbz x16, 2f
        br x16
    .endif
2:  mov x16, \index
    b __rtsan_slow_entry
.endm
