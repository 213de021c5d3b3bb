/* What gcc's -mfunction-return=thunk-extern and -mindirect-branch=thunk-extern jump to: safe RET and
 * retpolines, or with -DCOUNT thunks that only count. Neither may change a flag or a register. */
#ifdef COUNT
.macro tally counter
    mov %r11, saved(%rip)
    mov \counter(%rip), %r11
    lea 1(%r11), %r11
    mov %r11, \counter(%rip)
    mov saved(%rip), %r11
.endm
#endif

.macro indirect register
    .p2align 5
    .globl __x86_indirect_thunk_\register
__x86_indirect_thunk_\register:
#ifdef COUNT
    tally indirect_branches
    jmp *%\register
#else
    call 1f
    int3
1:  mov %\register, (%rsp)
    ret
#endif
.endm

    .text
.irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
    indirect \register
.endr

    .p2align 6
    .globl __x86_return_thunk
__x86_return_thunk:
#ifdef COUNT
    tally returns
#else
    call 1f
    int3
    .p2align 6
1:  lea 8(%rsp), %rsp
#endif
    ret
    int3

    .bss
    .globl returns, indirect_branches
returns: .quad 0
indirect_branches: .quad 0
saved: .quad 0
    .section .note.GNU-stack, "", @progbits
