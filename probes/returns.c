/* Eight calls of small functions, which return in each of the ways that x86 kernels use.
 *
 * The functions do a kernel function's amount of simple work, some 30 instructions. In a loop of bare calls
 * every added jump would count in full, whereas real code hides part of it. */
#include "probe.h"
#include "repeat.h"

#if defined(__x86_64__)

/* No step waits for the one before, since a long chain would hide what a return costs. */
#define WORK                                                                                           \
    ".rept 4; lea 1(%%rcx), %%eax; lea (%%rax, %%rcx), %%edx; mov (%%rsp), %%rax; test %%eax, %%edx; " \
    ".endr\n"

/* clang-format off */
#define FUNCTION(label, enter, inner, leave) \
    ".p2align 4\n" label ":\n" enter "push %%rbx\n" WORK inner WORK "pop %%rbx\n" leave

/* Two functions that each call a leaf, both called twice. `shared` is what their returns jump to. */
#define CALL_TREE(enter, leave_outer, leave_leaf, shared) \
    "call 1f; call 2f; call 1f; call 2f\n"                \
    ".subsection 1\n"                                     \
    FUNCTION("1", enter, "call 3f\n", leave_outer)        \
    FUNCTION("2", enter, "call 4f\n", leave_outer)        \
    FUNCTION("3", enter, "", leave_leaf)                  \
    FUNCTION("4", enter, "", leave_leaf)                  \
    ".p2align 6\n"                                        \
    "5:\n" shared "int3\n"                                \
    ".previous\n"
/* clang-format on */

#define PLAIN "ret\n"
#define THUNK "jmp 5f\n"

int run_returns(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, CALL_TREE("", PLAIN, PLAIN, ""));
    return 0;
}

/* Against Retbleed, every function leaves through one shared return. */
int run_return_thunk(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, CALL_TREE("", THUNK, THUNK, PLAIN));
    return 0;
}

/* The shared return follows a call whose address is dropped, so it is mispredicted every time. */
int run_safe_ret(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, CALL_TREE("", THUNK, THUNK,
                            "call 6f; int3\n"
                            ".p2align 6\n"
                            "6: lea 8(%%rsp), %%rsp; ret\n"));
    return 0;
}

/* Only returns in the lower half of a cache line, one in two, are sent to one in an upper half. */
int run_its_thunks(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count, CALL_TREE("", PLAIN, "jmp 6f\n", ".skip 32, 0xcc; 6: ret\n"));
    return 0;
}

/* Each call and return shifts a word in memory, to track the depth. The refill that follows a dozen returns
 * in a row is rare in the kernel, and this tree is too shallow for it. */
int run_stuffing(const Fixture *fixture, unsigned count) {
    (void)fixture;
    REPEAT(count,
           "push $-1; mov %%rsp, %%rsi\n" CALL_TREE("sarq $5, (%%rsi)\n", THUNK, THUNK,
                                                    "shlq $5, (%%rsi); jz 6f; ret; 6:\n") "pop %%rax\n");
    return 0;
}

#endif
