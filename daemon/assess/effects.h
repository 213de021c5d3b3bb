/* What each boot parameter really did. Kernels disagree about precedence and parsing, so wherever a status
 * line tells, it outranks the rules in settings.c. */
#pragma once

#include "assess/assessment.h"

/* What a line shows of a protection. */
typedef enum Seen {
    SEEN_NOTHING, /* the line does not tell */
    SEEN_ABSENT,  /* this kernel does not know the protection */
    SEEN_UNAFFECTED,
    SEEN_OFF,
    SEEN_NARROW,
    SEEN_ON,
} Seen;

static inline bool seen_is_running(Seen seen) {
    return seen == SEEN_ON || seen == SEEN_NARROW;
}

Seen protection_seen(const Assessment *assessment, ProtectionId id);
Seen protection_seen_in(const Knowledge *knowledge, ProtectionId id, const AssessedFlaw *flaw);

/* Sets the assessment's effects and settings. */
void parameters_judge(Assessment *assessment);

/* The parameter that leaves this protection wholly or partly open in this flaw's line, or NULL. */
const Parameter *protection_opened_by(const Assessment *assessment, ProtectionId id,
                                      const AssessedFlaw *flaw);
