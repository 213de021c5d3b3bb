/* Work that never enters the kernel. */
#include <stdint.h>

#include "probe.h"

/* The control: no mitigation should move it. One operation is 100 steps of xorshift. */
int run_compute(const Fixture *fixture, unsigned count) {
    uint64_t state = 1;

    (void)fixture;
    for (unsigned step = 0; step < 100 * count; step++) {
        state ^= state << 13;
        state ^= state >> 7;
        __asm__ volatile("" : "+r"(state));
    }
    return 0;
}

/* A store whose address is known late, then a load: the load may go first unless SSBD forbids it. */
int run_store(const Fixture *fixture, unsigned count) {
    volatile uint64_t cells[16] = {0};

    (void)fixture;
    for (uint64_t loaded = 0; count > 0; count--) {
        cells[8 + (loaded * loaded & 7)] = count;
        loaded = cells[count & 7];
    }
    return 0;
}
