/* What taking a parameter off the command line would do for a flaw that it leaves open. */
#pragma once

#include "assess/predict.h"

typedef struct Removal {
    Parameters parameters; /* that one, and each that would take its place */
    bool changes_nothing;  /* for want of microcode, the line would stay as it is */
    bool needs_microcode;  /* the line would ask for it, or stay for want of it */
    const BuildRule *lacked_option;
} Removal;

static inline void removal_clear(Removal *removal) {
    parameters_clear(&removal->parameters);
}
#define AUTO_REMOVAL CLEANUP(removal_clear)

/* The running kernel's build options may be NULL. */
Removal removal_foresee(const Assessment *now, const AssessedFlaw *flaw, const Parameter *parameter,
                        const BuildOptions *build);

/* "the boot parameter a", or "the boot parameters a b". */
char *removal_format(const Removal *removal);
