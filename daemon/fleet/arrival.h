/* Where a report was found and when it was made, and which of two is the later. Clocks are often wrong, so
 * a report's own date counts last. */
#pragma once

#include "base/memory.h"

typedef struct Arrival {
    int64_t time_us;
    bool is_misdated; /* its own date cannot be true, so the time is that of its file */

    /* The rest is zero for a saved status. */
    uint64_t stream;   /* the same for a journal file and for those that were rotated out of it */
    uint64_t sequence; /* names a run of entry numbers */
    uint64_t position; /* the entry's number in that run */
    bool is_rotated;
} Arrival;

/* Sets the time from the date that a report claims, that of its file, and the present. */
void arrival_set_time(Arrival *arrival, int64_t claimed_us, int64_t file_us, int64_t now_us);

bool arrival_is_later(const Arrival *arrival, const Arrival *than);
