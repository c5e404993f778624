.hidden {direct_call}, {wide_at_risk}

// Fills a `Registers` below the two pushed words, and calls `function` with it.
.macro rtsan_call_with_registers function
    sub rsp, 344
    .cfi_adjust_cfa_offset 344
    .irp n, 0,1,2,3,4,5,6,7
        movups [rsp + 16 * \n], xmm\n
    .endr
    // The rest hold no arguments. Only the caller of a patched function may count on them.
    cmp byte ptr [rip + {wide_at_risk}], 0
    je 8f
    .irp n, 8,9,10,11,12,13,14,15
        movups [rsp + 16 * \n], xmm\n
    .endr
8:
    .set .Lrtsan_offset, 256
    .irp register, rdi,rsi,rdx,rcx,r8,r9,rax,r10,r11,rbx,rbp
        mov [rsp + .Lrtsan_offset], \register
        .set .Lrtsan_offset, .Lrtsan_offset + 8
    .endr
    .cfi_offset rbp, -24
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    mov rdi, rsp
    // A function that we patched may have been called with a stack that is not aligned.
    and rsp, -16
    call \function
    mov rsp, rbp
    .cfi_def_cfa_register rsp
    cmp byte ptr [rip + {wide_at_risk}], 0
    je 9f
    .irp n, 8,9,10,11,12,13,14,15
        movups xmm\n, [rsp + 16 * \n]
    .endr
9:  test al, al
    .irp n, 0,1,2,3,4,5,6,7
        movups xmm\n, [rsp + 16 * \n]
    .endr
    .set .Lrtsan_offset, 256
    .irp register, rdi,rsi,rdx,rcx,r8,r9,rax,r10,r11,rbx,rbp
        mov \register, [rsp + .Lrtsan_offset]
        .set .Lrtsan_offset, .Lrtsan_offset + 8
    .endr
    .cfi_restore rbp
    // The pushed word stays readable in the red zone.
    lea rsp, [rsp + 352]
    .cfi_def_cfa_offset 8
.endm

    .balign 16
rtsan_label __rtsan_gated_entry
    .cfi_startproc
    .cfi_def_cfa_offset 16
    mov [rsp - 8], r11
    mov r11, [rip + __rtsan_local@GOTTPOFF]
    cmp word ptr fs:[r11 + {checking}], 0
    mov r11, [rsp - 8]
    jne __rtsan_slow_entry
    pop r11
    .cfi_def_cfa_offset 8
    // A site starts with its target.
    mov r11, [r11]
    mov [rsp - 8], r11
    mov r11, [rsp - 16]
    jmp [rsp - 8]
    .cfi_endproc

    .balign 16
    .type __rtsan_slow_entry, @function
rtsan_label __rtsan_slow_entry
    .cfi_startproc
    .cfi_def_cfa_offset 16
    rtsan_call_with_registers {intercepted}
    jnz 2f
    jmp [rsp - 8]

    // Call the function in the caller's place, so that it finds its stack arguments where they
    // were. rbx points at a `Return`, which holds the return address and the caller's rbx.
2:  add rsp, 8
    // The base stays 8 above the stack pointer: libgcc tells frames apart by it.
    .cfi_escape 0x16, 7, 2, 0x77, 0     // rsp is as it is
    .cfi_escape 0x10, 16, 2, 0x73, 0    // return address at [rbx]
    .cfi_escape 0x10, 3, 2, 0x73, 8     // rbx at [rbx + 8]
    call [rsp - 16]
rtsan_label __rtsan_returned
    push qword ptr [rbx]
    .cfi_restore rsp
    .cfi_offset rip, -8
    push rbx
    .cfi_def_cfa_offset 16
    mov rbx, [rbx + 8]
    .cfi_restore rbx
    rtsan_call_with_registers {returned}
rtsan_label __rtsan_return
    ret
    .cfi_endproc
    .size __rtsan_slow_entry, . - __rtsan_slow_entry

    .balign 16
rtsan_label __rtsan_closure_entry
    .cfi_startproc
    .cfi_def_cfa_offset 16
    pop r11
    .cfi_def_cfa_offset 8
    .irp n, 3,4,5,6
        movq xmm\n, [r11 + 8]
    .endr
    jmp [r11]
    .cfi_endproc

.macro rtsan_jump function
    jmp \function
.endm

// Passes the function in r11 on in a register that it does not use itself.
    .balign 16
rtsan_label __rtsan_direct_entry
    .cfi_startproc
    movq xmm0, r11
    jmp {direct_call}
    .cfi_endproc

.macro rtsan_stub_code index, gate
    .ifnc \gate,always
        mov r11, [rip + __rtsan_local@GOTTPOFF]
        .ifc \gate,known
            cmp byte ptr fs:[r11 + {known}], 0
        .else
            cmp word ptr fs:[r11 + {checking}], 0
        .endif
        jne 2f
        .ifc \gate,direct
            cmp byte ptr fs:[r11 + {trapping}], 0
        .endif
        mov r11, [rip + {slots} + 8 * \index]
        .ifc \gate,direct
            jne 3f
        .endif
        test r11, r11
        jz 2f
        jmp r11
        .ifc \gate,direct
3:          test r11, r11
            jnz __rtsan_direct_entry
        .endif
    .endif
2:  push \index
    .cfi_def_cfa_offset 16
    jmp __rtsan_slow_entry
    .cfi_def_cfa_offset 8
.endm
