/* The last kernel under which each flaw stood better than it does now. */
#pragma once

#include "audit/diff.h"

typedef struct GoodKernel {
    char flaw[64];
    char release[72];
    Verdict verdict; /* then */
} GoodKernel;

typedef LIST(GoodKernel) GoodKernels;

/* Notes the flaws that another kernel has made worse, and forgets those that are as good again. */
void good_kernels_update(GoodKernels *good, const Assessment *before, const Assessment *after,
                         const Diff *diff);
const GoodKernel *good_kernel_for(const GoodKernels *good, const char *flaw);

void good_kernels_to_json(const GoodKernels *good, Json *array);
void good_kernels_from_json(Json *array, GoodKernels *good);
