/* What changed between two snapshots, and why. */
#pragma once

#include "audit/snapshot.h"
#include "audit/transition.h"

/* The name of the change that a falling microcode revision makes. */
#define CHANGE_MICROCODE "microcode"

typedef struct Change {
    char name[64];
    Kind kind;
    char *before; /* NULL: no such file */
    char *after;
    Strings parts; /* those that decided the kind */
    bool late;     /* in a part that was hidden at the last look, so it may be older than that */
    bool approved; /* a waiver announced it */
} Change;

typedef enum CauseKind {
    CAUSE_HARDWARE,
    CAUSE_CMDLINE,
    CAUSE_MICROCODE,
    CAUSE_SMT,
    CAUSE_KERNEL,
    CAUSE_RUNTIME,
    CAUSE_COUNT,
} CauseKind;

extern const char *const cause_names[CAUSE_COUNT];

typedef struct Cause {
    CauseKind kind;
    int likelihood;
    char *before;
    char *after;
    char *text;
} Cause;

typedef struct Diff {
    LIST(Change) changes; /* worst first */
    LIST(Cause) causes;   /* likeliest first */
} Diff;

void diff_clear(Diff *diff);
#define AUTO_DIFF CLEANUP(diff_clear)

/* `after` has been through snapshot_remember(). */
void diff_snapshots(const Snapshot *before, const Snapshot *after, Diff *ret);

/* For a diff that is predicted rather than observed. */
Change *diff_add_change(Diff *diff, const char *name, Kind kind, const char *before, const char *after);
void diff_sort_changes(Diff *diff);
void diff_find_causes(Diff *diff, const Snapshot *before, const Snapshot *after);

Severity change_severity(const Change *change);
Severity diff_severity(const Diff *diff);

/* Whether this control shows in a part that decided the change. */
bool change_concerns(const Change *change, Control control);
bool setting_changed(const Snapshot *before, const Snapshot *after, Control control);
bool microcode_fell(const Cpu *before, const Cpu *after);

/* Adds "severity", "causes", "cause_details" and "changes". */
void diff_to_json(const Diff *diff, Json *object);
