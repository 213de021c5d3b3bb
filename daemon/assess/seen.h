/* What a status line shows of a protection. */
#pragma once

#include "assess/assessment.h"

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
