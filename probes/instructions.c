/* The instructions that microcode fixes have made slower: gathers (Downfall) and RDRAND (CrossTalk). */
#include <stdint.h>

#include "probe.h"

#if defined(__x86_64__)

static const int32_t table[64] __attribute__((aligned(64))) = {3, 17, 9, 40, 28, 55, 33, 62};

/* What a gather replaces: eight indices are read, and eight values by them. */
int run_loads(const Fixture *fixture, unsigned count) {
    (void)fixture;
    while (count-- > 0)
        __asm__ volatile(".irp offset, 0, 4, 8, 12, 16, 20, 24, 28\n"
                         "mov \\offset(%0), %%eax\n"
                         "mov (%0, %%rax, 4), %%eax\n"
                         ".endr\n"
                         :
                         : "r"(table), "m"(table)
                         : "rax");
    return 0;
}

int run_gather(const Fixture *fixture, unsigned count) {
    (void)fixture;
    while (count-- > 0)
        __asm__ volatile("vmovdqa (%0), %%ymm1\n"
                         "vpcmpeqd %%ymm2, %%ymm2, %%ymm2\n"
                         "vpxor %%xmm0, %%xmm0, %%xmm0\n"
                         "vpgatherdd %%ymm2, (%0, %%ymm1, 4), %%ymm0\n"
                         :
                         : "r"(table), "m"(table)
                         : "xmm0", "xmm1", "xmm2");
    __asm__ volatile("vzeroupper");
    return 0;
}

int run_rdrand(const Fixture *fixture, unsigned count) {
    (void)fixture;
    while (count-- > 0)
        __asm__ volatile("rdrand %%rax" : : : "rax", "cc");
    return 0;
}

#endif
