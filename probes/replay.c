/* Instruction sequences of the shape that x86 kernels run as mitigations, timed in user space. They only
 * disturb predictors and buffers; none reads anything speculatively. */
#include "probe.h"
#include "repeat.h"

#if defined(__x86_64__)

#define LOAD_EMPTY_FUNCTION   \
    "lea 80f(%%rip), %%rax\n" \
    ".subsection 1\n"         \
    ".p2align 6\n"            \
    "80: ret\n"               \
    ".previous\n"

int run_call(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, LOAD_EMPTY_FUNCTION "call *%%rax\n");
    return 0;
}

/* The same call, reached by overwriting a return address. */
int run_retpoline(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, LOAD_EMPTY_FUNCTION "call 1f\n"
                                      ".subsection 1\n"
                                      ".p2align 6\n"
                                      "1: call 3f\n"
                                      "2: pause; lfence; jmp 2b\n"
                                      "3: mov %%rax, (%%rsp); ret\n"
                                      ".previous\n");
    return 0;
}

/* Five nested calls of five double jumps each push everything older out of the branch history. */
int run_bhb_loop(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, "mov $5, %%ecx\n"
                  "call 1f\n"
                  "lfence\n"
                  ".subsection 1\n"
                  ".p2align 6\n"
                  "1: call 2f; ret\n"
                  ".p2align 6\n"
                  "2: mov $5, %%eax\n"
                  "3: jmp 4f; nop\n"
                  "4: dec %%eax; jnz 3b\n"
                  "dec %%ecx; jnz 1b\n"
                  "ret\n"
                  ".previous\n");
    return 0;
}

/* 32 calls that never return fill the return stack buffer. */
int run_rsb_fill(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, ".rept 32\n"
                  "call 1f; int3\n"
                  "1:\n"
                  ".endr\n"
                  "add $256, %%rsp\n"
                  "lfence\n");
    return 0;
}

/* Only the form with a memory operand clears buffers, and only with the microcode for it. */
int run_verw(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, "movw %%ss, (%%rsp)\n"
                  "verw (%%rsp)\n");
    return 0;
}

#endif
