// The functions that `arch/mod.rs` declares.

__rtsan_with_registers:
    .cfi_startproc
    sub rsp, 72
    .cfi_adjust_cfa_offset 72
    mov rax, [rsp + 72]
    mov [rsp], rax
    lea rax, [rsp + 80]
    mov [rsp + 8], rax
    mov rax, fs:[0]
    mov [rsp + 16], rax
    mov [rsp + 24], rbx
    mov [rsp + 32], rbp
    mov [rsp + 40], r12
    mov [rsp + 48], r13
    mov [rsp + 56], r14
    mov [rsp + 64], r15
    mov rax, rsi
    mov rsi, rsp
    call rax
    add rsp, 72
    .cfi_adjust_cfa_offset -72
    ret
    .cfi_endproc

__rtsan_switch_stack:
    .cfi_startproc
    push rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    mov rsp, rdx
    call rsi
    leave
    .cfi_def_cfa rsp, 8
    ret
    .cfi_endproc
