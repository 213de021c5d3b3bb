/* What one boot of a kernel decides about each protection, and why. The x86 steps decide where they reach and
 * give the running lines; a plain rule decides the rest. The same model explains the running boot and
 * foresees another. */
#pragma once

#include "kernel/x86.h"
#include "machine/snapshot.h"

typedef struct KernelModel {
    int version;                 /* whose rules these are */
    bool is_backport;            /* the release names another version, but the lines fit this one */
    ParsedParameters parameters; /* they point into the snapshot */
    Decision of[PROTECTION_LIMIT];

    bool is_x86; /* only then does the rest hold anything */
    bool knows_build;
    uint64_t known_build; /* bits of Build, from the kernel's configuration */
    X86Requests requests;
    X86Fit fit;
} KernelModel;

void kernel_model_clear(KernelModel *model);

/* What the lines show of a protection. */
Level lines_level(const BootLines *lines, ProtectionId id);

/* For the running boot. Wherever a status line tells, it outranks the rules. `build` may be NULL. */
KernelModel kernel_model_explain(const BootLines *lines, const Snapshot *snapshot, const uint64_t *build);

/* For the same machine with other parameters, under the rules of that version and in that build. */
KernelModel kernel_model_foresee(const BootLines *lines, const KernelModel *running,
                                 const Parameters *parameters, int version, uint64_t build);

static inline bool decision_is_from_steps(const Decision *decision) {
    return decision->mode != MODE_AUTO;
}

/* Whether the x86 steps know this flaw, and gave its line right for the running boot. */
bool kernel_model_covers(const KernelModel *model, const char *flaw);
/* Whether one of the steps' decisions rests on this parameter. */
bool kernel_model_goes_by(const KernelModel *model, const Parameter *parameter);
/* What the steps would have decided without any parameter. */
X86Decisions kernel_model_usual(const KernelModel *model);
