/* What changed between two assessments, and why. compare.h fills it. */
#pragma once

#include "assess/assessment.h"
#include "audit/transition.h"

/* The names of the changes that are about no flaw: a falling microcode revision, and a predicted return to
 * an older kernel. */
#define CHANGE_MICROCODE "microcode"
#define CHANGE_KERNEL "kernel"

typedef enum CauseKind {
    CAUSE_UNKNOWN, /* nothing that mitaudit reads differs; it has no name */
    CAUSE_HARDWARE,
    CAUSE_CMDLINE,
    CAUSE_MICROCODE,
    CAUSE_SMT,
    CAUSE_KERNEL,
    CAUSE_RUNTIME,
    CAUSE_COUNT,
} CauseKind;

extern const char *const cause_names[CAUSE_COUNT];

/* The name may be NULL. */
CauseKind cause_from_name(const char *name);

typedef struct ChangeSide {
    char *text; /* the line or the revision, for printing; NULL if there is no such file */
    bool readable;
    Verdict verdict;
} ChangeSide;

typedef struct Change {
    char name[64];
    bool is_flaw;
    const Flaw *flaw; /* NULL also if it has no flaw file */
    Kind kind;
    CauseKind cause; /* one of the diff's */
    ChangeSide before;
    ChangeSide after;
    Strings parts;        /* those that decided the kind */
    const char *in_words; /* what the flaw file says of such a change in a part; may be NULL */
    bool about_microcode; /* microcode came or went */
    bool late;            /* in a part that was hidden at the last look, so it may be older than that */
    bool approved;        /* a waiver announced it */
} Change;

typedef struct Cause {
    CauseKind kind;
    int likelihood;
    char *before;
    char *after;
    char *text;
} Cause;

typedef struct Diff {
    const Knowledge *knowledge; /* may be NULL while there are no changes */
    LIST(Change) changes;       /* worst first */
    LIST(Cause) causes;         /* likeliest first */
} Diff;

void diff_clear(Diff *diff);
#define AUTO_DIFF CLEANUP(diff_clear)

void diff_remove_change(Diff *diff, size_t index);
Change *diff_add_change(Diff *diff, const char *name, Kind kind, const char *before, const char *after);
void diff_sort_changes(Diff *diff);

Severity change_severity(const Change *change);
Severity diff_severity(const Diff *diff);
/* NULL if the diff has none of that kind. */
const Cause *diff_cause(const Diff *diff, CauseKind kind);
/* The one cause of its most severe changes; unknown if they have several. */
CauseKind diff_only_cause(const Diff *diff);
/* The likeliest of the causes that its most severe changes have, or NULL. */
const Cause *diff_main_cause(const Diff *diff);

/* Whether this protection shows in a part that decided the change. */
bool change_concerns(const Knowledge *knowledge, const Change *change, ProtectionId id);
/* Of its parts that are switched at run time, the one that accounts for most; NULL if it has none. */
const PartInfo *change_run_time_part(const Knowledge *knowledge, const Change *change);
bool setting_changed(const Assessment *before, const Assessment *after, ProtectionId id);
bool microcode_fell(const Cpu *before, const Cpu *after);

/* Adds "severity", "causes", "cause_details" and "changes". */
void diff_to_json(const Diff *diff, Json *object);
