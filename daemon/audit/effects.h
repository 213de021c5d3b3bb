/* What each boot parameter really did. Kernels disagree about precedence and parsing, so wherever a status
 * line tells, it outranks the rules in settings.c. */
#pragma once

#include "audit/snapshot.h"

typedef enum Seen {
    SEEN_NOTHING, /* the line does not tell */
    SEEN_ABSENT,  /* this kernel does not know the protection */
    SEEN_UNAFFECTED,
    SEEN_OFF,
    SEEN_NARROW,
    SEEN_ON,
} Seen;

Seen control_seen(const Snapshot *snapshot, Control control);

/* Sets every parameter's effect and reason, and the snapshot's settings. */
void parameters_judge(Snapshot *snapshot);

/* The parameter that leaves this control wholly or partly open, or NULL. */
const Parameter *control_opened_by(const Snapshot *snapshot, Control control);
