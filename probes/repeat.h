/* A loop around x86 instructions that are timed as they stand. */
#pragma once

/* Each sequence calls functions, so it steps over the red zone first. */
#define REPEAT(count, body)                     \
    __asm__ volatile("lea -128(%%rsp), %%rsp\n" \
                     ".p2align 6\n"             \
                     "90:\n" body "dec %0\n"    \
                     "jnz 90b\n"                \
                     "lea 128(%%rsp), %%rsp\n"  \
                     : "+r"(count)              \
                     :                          \
                     : "rax", "rcx", "rdx", "rsi", "cc", "memory")
