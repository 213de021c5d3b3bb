#include "gate.h"

#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

/* Not additions of a constant: recent Intel cores fold those. */
#if defined(__x86_64__) || defined(__i386__)
#define CHAIN_STEP(value) __asm__ volatile(".rept 100\nimul %0, %0\n.endr" : "+r"(value) : : "cc")
#define CHAIN_CYCLES 300
#elif defined(__aarch64__)
#define CHAIN_STEP(value) __asm__ volatile(".rept 300\nadd %0, %0, %0\n.endr" : "+r"(value))
#define CHAIN_CYCLES 300
#else
#define CHAIN_STEP(value)                    \
    for (int step = 0; step < 300; step++) { \
        (value) += (value);                  \
        __asm__ volatile("" : "+r"(value));  \
    }
#define CHAIN_CYCLES 300
#endif

enum {
    CHAIN_PASSES = 32,
    NOP_PASSES = 240,
    NOPS_PER_PASS = 240, /* a multiple of every core's width, with the loop's fused branch */
    CLUSTER_MINIMUM = 12,
};

double clock_ns(void) {
    struct timespec time = {0};

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

double clock_overhead_ns(void) {
    double samples[101];

    for (size_t i = 0; i < sizeof samples / sizeof samples[0]; i++) {
        const double start = clock_ns();
        samples[i] = clock_ns() - start;
    }
    return quantile(samples, sizeof samples / sizeof samples[0], 0.25);
}

__attribute__((noinline, aligned(64))) static void run_nops(unsigned passes) {
    while (passes-- > 0)
        __asm__ volatile(".rept 239\nnop\n.endr");
}

double minimum_ipc(void) {
#if defined(__x86_64__) || defined(__i386__)
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

    /* Zen 5 is eight wide, so shared it looks exactly like a four-wide core that is not. */
    if (__get_cpuid(0, &eax, &ebx, &ecx, &edx) && ebx == signature_AMD_ebx &&
        __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (eax >> 8 & 0xf) + (eax >> 20 & 0xff) >= 0x1a)
        return 7;
#endif
    return 0;
}

bool may_be_guest(void) {
#if defined(__x86_64__) || defined(__i386__)
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

    return !__get_cpuid(1, &eax, &ebx, &ecx, &edx) || ecx >> 31;
#else
    return true;
#endif
}

Gate gate_read(double overhead_ns) {
    uintptr_t value = 3;

    /* The probe before may have emptied the TLB. */
    clock_ns();
    run_nops(4);
    const double start = clock_ns();
    for (int pass = 0; pass < CHAIN_PASSES; pass++)
        CHAIN_STEP(value);
    const double middle = clock_ns();
    run_nops(NOP_PASSES);
    const double end = clock_ns();

    const double cycle_ns = (middle - start - overhead_ns) / (CHAIN_PASSES * CHAIN_CYCLES);
    const double nops_ns = end - middle - overhead_ns;
    return (Gate){cycle_ns,
                  nops_ns > 0 && cycle_ns > 0 ? NOP_PASSES * NOPS_PER_PASS * cycle_ns / nops_ns : 0};
}

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

double quantile(double *values, size_t count, double fraction) {
    qsort(values, count, sizeof *values, compare_doubles);
    return count > 0 ? values[(size_t)(fraction * (double)(count - 1) + 0.5)] : 0;
}

double best_ipc(double *values, size_t count) {
    const size_t needed = CLUSTER_MINIMUM + count / 100;

    qsort(values, count, sizeof *values, compare_doubles);
    for (size_t top = count; top >= needed; top--) {
        if (values[top - needed] < values[top - 1] * (1 - GATE_TOLERANCE / 2))
            continue;
        size_t bottom = top - needed;
        while (bottom > 0 && values[bottom - 1] >= values[top - 1] * (1 - GATE_TOLERANCE))
            bottom--;
        return values[(bottom + top) / 2];
    }
    return 0;
}
