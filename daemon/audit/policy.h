/* Findings: what is wrong with the machine now, whether or not it ever changed. And waivers. */
#pragma once

#include "audit/diff.h"

#define WAIVER_NOTICE_DAYS 30

typedef enum WaiverKind {
    WAIVER_FLAW,
    WAIVER_PARAMETER,
    WAIVER_MICROCODE,
} WaiverKind;

typedef struct Waiver {
    WaiverKind kind;
    char name[200];
    Signature cpu;
    int64_t until_s; /* the start of its last day; 0 for no end */
    char *reason;
    char *place; /* file and line */
} Waiver;

typedef struct Policy {
    Verdict minimum;
    bool accept_unfixable;
    LIST(Waiver) waivers;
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
void policy_findings(const Policy *policy, const Snapshot *snapshot, Findings *ret);
const Finding *findings_find(const Findings *findings, const char *name);

bool waiver_is_for(const Waiver *waiver, const Cpu *cpu);

/* Negative once it has expired; INT64_MAX if it never does. */
int64_t waiver_days_left(const Waiver *waiver, int64_t now_s);

/* A sentence for each of this CPU's waivers that has expired or soon will. */
void policy_expiry_notes(const Policy *policy, const Snapshot *snapshot, Strings *ret);

/* Marks the changes that a waiver for a parameter or for the microcode announced. */
void policy_approve(const Policy *policy, const Snapshot *before, const Snapshot *after, Diff *diff);
