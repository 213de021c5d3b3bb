/* What another boot would make of this machine. Only what follows from the rules is predicted: a new
 * kernel may know new flaws, and that cannot be foreseen. */
#pragma once

#include "assess/assessment.h"

/* A boot that has not happened: its kernel, parameters and build options. */
typedef struct BootPlan {
    const char *kernel; /* empty for the running one */
    const Parameters *parameters;
    const BuildOptions *build;
    const BuildOptions *running_build;
} BootPlan;

/* A flaw that moves has the origin FLAW_PREDICTED. It has the line that the kernel will print where the x86
 * rules reach, and otherwise a few words in its place. The result's doubts name what lies outside the
 * rules. */
Assessment assessment_predict(const Assessment *now, const BootPlan *plan);

static inline bool prediction_is_certain(const Assessment *predicted) {
    return predicted->doubts.count == 0;
}

/* Whether the predicted boot switches off the microcode loader, which the running one leaves on. */
bool prediction_loses_microcode(const Assessment *now, const Assessment *next);

/* The last step of assessment_predict(). */
void doubts_find(const Assessment *now, const BootPlan *plan, Assessment *next);

/* What taking a parameter off the command line would do for a flaw that it leaves open. */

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
