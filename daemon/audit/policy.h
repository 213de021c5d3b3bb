/* Findings: what is wrong with the machine now, whether or not it ever changed. */
#pragma once

#include "audit/waiver.h"

typedef struct Policy {
    Verdict minimum;
    bool accept_unfixable;
    Waivers waivers;
    bool may_lack_waivers; /* the configuration could not be read whole */
} Policy;

typedef enum FindingKind {
    FINDING_PARAMETER,
    FINDING_MICROCODE,
    FINDING_BELOW_MINIMUM,
    FINDING_UNREADABLE,
    FINDING_UNREPORTED,
    FINDING_OUTDATED,
    FINDING_KIND_COUNT,
} FindingKind;

extern const char *const finding_kind_names[FINDING_KIND_COUNT];

typedef struct Finding {
    char name[64];
    FindingKind kind;
    Severity severity;
    Remedy remedy;
    bool waived;
    bool is_unfixable; /* by the admin */
    bool cause_is_unknown;
    const Parameter *parameter; /* the one to remove, in the assessment's snapshot; or NULL */
    char problem[256];
    char action[384];
} Finding;

typedef LIST(Finding) Findings;

static inline void findings_clear(Findings *findings) {
    LIST_CLEAR(findings);
}

/* Worst first. */
void policy_findings(const Policy *policy, const Assessment *assessment, Findings *ret);
void findings_sort(Findings *findings);
/* The reason why an open flaw is no finding, or NULL. */
const Gap *harmless_gap(const Assessment *assessment, const AssessedFlaw *flaw);
bool findings_any_unwaived(const Findings *findings);
const Finding *findings_find(const Findings *findings, const char *name);
