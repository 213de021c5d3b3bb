/* The last kernel under which each flaw stood better than it does now. */
#pragma once

#include "audit/diff.h"
#include "base/record.h"

typedef struct GoodKernel {
    char flaw[64];
    char release[72];
    Verdict verdict; /* then */
} GoodKernel;

typedef LIST(GoodKernel) GoodKernels;

extern const Field good_kernel_fields[];

/* Notes the flaws that another kernel has made worse, and forgets those that are as good again. */
void good_kernels_update(GoodKernels *good, const Assessment *before, const Assessment *after,
                         const Diff *diff);
const GoodKernel *good_kernel_for(const GoodKernels *good, const char *flaw);
