/* The kernel's rules, applied to one boot: those of x86.h where they reach, and the flaw files' elsewhere.
 * The same rules explain the running boot and foresee another. */
#pragma once

#include "assess/assessment.h"
#include "assess/x86_fit.h"
#include "machine/build_options.h"

typedef struct Ruling {
    int version;      /* whose rules these are */
    bool is_backport; /* the release names another version, but the lines fit this one */
    Readings readings;
    Settings settings;

    bool is_x86; /* only then does the rest hold anything */
    X86Requests requests;
    X86Fit fit;
} Ruling;

void ruling_clear(Ruling *ruling);
#define AUTO_RULING CLEANUP(ruling_clear)

/* Wherever a status line tells, it outranks the rules. The build options may be NULL. */
Ruling ruling_explain(const Assessment *assessment, const BuildOptions *build);

/* For the same machine with other parameters, under the rules of that version. `build` has bits of Build. */
Ruling ruling_foresee(const Assessment *assessment, const Ruling *running, const Parameters *parameters,
                      int version, uint64_t build);

/* The x86 rules' decision on a protection, or NULL if they do not know it or its line contradicts them. */
const Decision *ruling_decision(const Ruling *ruling, const Protection *protection);

/* Whether the x86 rules know this flaw, and gave its line right for the running boot. */
bool ruling_covers(const Ruling *ruling, const char *flaw);
