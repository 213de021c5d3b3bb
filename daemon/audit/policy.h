/* Findings: what is wrong with the machine now, whether or not it ever changed. */
#pragma once

#include "audit/waiver.h"

typedef struct Policy {
    Verdict minimum;
    bool accept_unfixable;
    Waivers waivers;
} Policy;

typedef enum Remedy {
    REMEDY_PARAMETER,
    REMEDY_SETTING,
    REMEDY_MICROCODE,
    REMEDY_KERNEL,
    REMEDY_NONE,
    REMEDY_COUNT,
} Remedy;

extern const char *const remedy_names[REMEDY_COUNT];

typedef enum FindingKind {
    FINDING_PARAMETER,
    FINDING_MICROCODE,
    FINDING_BELOW_MINIMUM,
    FINDING_UNREADABLE,
    FINDING_UNREPORTED,
    FINDING_KIND_COUNT,
} FindingKind;

extern const char *const finding_kind_names[FINDING_KIND_COUNT];

typedef struct Finding {
    char name[64];
    FindingKind kind;
    Severity severity;
    Remedy remedy;
    bool waived;
    char problem[256];
    char action[256];
} Finding;

typedef LIST(Finding) Findings;

static inline void findings_clear(Findings *findings) {
    LIST_CLEAR(findings);
}

/* Worst first. */
void policy_findings(const Policy *policy, const Assessment *assessment, Findings *ret);
void findings_sort(Findings *findings);
bool findings_any_unwaived(const Findings *findings);
const Finding *findings_find(const Findings *findings, const char *name);
