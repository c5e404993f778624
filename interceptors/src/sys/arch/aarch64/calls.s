// The functions that `arch/mod.rs` declares.

__rtsan_with_registers:
    .cfi_startproc
    bti c
    mov x2, sp
    stp x29, x30, [sp, -128]!
    .cfi_def_cfa_offset 128
    .cfi_offset x29, -128
    .cfi_offset x30, -120
    mrs x3, tpidr_el0
    stp x30, x2, [sp, 16]
    stp x3, x19, [sp, 32]
    stp x20, x21, [sp, 48]
    stp x22, x23, [sp, 64]
    stp x24, x25, [sp, 80]
    stp x26, x27, [sp, 96]
    stp x28, x29, [sp, 112]
    mov x29, sp
    mov x2, x1
    add x1, sp, 16
    blr x2
    ldp x29, x30, [sp], 128
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc

__rtsan_switch_stack:
    .cfi_startproc
    bti c
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    .cfi_def_cfa_register x29
    mov sp, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
    .cfi_endproc
