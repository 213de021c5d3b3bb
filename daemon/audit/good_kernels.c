#include "audit/good_kernels.h"

const Field good_kernel_fields[] = {
    {"flaw", FIELD_TEXT, AT(GoodKernel, flaw)},
    {"kernel", FIELD_TEXT, AT(GoodKernel, release)},
    {"verdict", FIELD_NAME, AT(GoodKernel, verdict), NAMED_BY(verdict_names), .is_required = true},
    {0},
};

const GoodKernel *good_kernel_for(const GoodKernels *good, const char *flaw) {
    FOREACH (kernel, good)
        if (streq(kernel->flaw, flaw))
            return kernel;
    return NULL;
}

/* A kernel that has lost the flaw's file has lost its protection too. */
static bool stands_worse(const Assessment *now, const char *name, Verdict than) {
    const AssessedFlaw *flaw = assessment_flaw(now, name);

    return !flaw || flaw->origin == FLAW_ABSENT || verdict_is_worse(flaw->verdict, than);
}

void good_kernels_update(GoodKernels *good, const Assessment *before, const Assessment *after,
                         const Diff *diff) {
    const Snapshot *old = &before->snapshot, *new = &after->snapshot;

    for (size_t i = good->count; i-- > 0;)
        if (!stands_worse(after, good->items[i].flaw, good->items[i].verdict) ||
            streq(good->items[i].release, new->host.kernel))
            LIST_REMOVE(good, i);
    FOREACH (change, &diff->changes) {
        const AssessedFlaw *flaw = assessment_flaw(before, change->name);
        if (!flaw || change->cause != CAUSE_KERNEL || streq(old->host.kernel, new->host.kernel))
            continue;
        if ((flaw->verdict != VERDICT_MITIGATED && flaw->verdict != VERDICT_PARTIAL) ||
            !stands_worse(after, flaw->name, flaw->verdict) || good_kernel_for(good, flaw->name) ||
            good->count == VULNERABILITY_LIMIT)
            continue;
        GoodKernel *kernel = LIST_ADD(good);
        STRING_SET(kernel->flaw, flaw->name);
        STRING_SET(kernel->release, old->host.kernel);
        kernel->verdict = flaw->verdict;
    }
}
