#include "fleet/arrival.h"

#include <sys/param.h>

#include "base/clock.h"

#define CLOCK_SLACK_US (10 * MINUTE_S * USEC_PER_S)
#define WIDEST_ZONE_US (26 * HOUR_S * USEC_PER_S)
#define REPORT_INTERVAL_US (DAY_S * USEC_PER_S)

void arrival_set_time(Arrival *arrival, int64_t claimed_us, int64_t file_us, int64_t now_us) {
    const int64_t ahead_of_file_us = claimed_us - file_us;

    /* No report is younger than its file. But archives and build tools set files' dates far back, so the file
     * is believed only as far as a clock in the wrong time zone can be off. */
    arrival->is_misdated = claimed_us > now_us + CLOCK_SLACK_US ||
                           (ahead_of_file_us > CLOCK_SLACK_US && ahead_of_file_us < WIDEST_ZONE_US);
    arrival->time_us = arrival->is_misdated || claimed_us <= 0 ? MIN(file_us, now_us) : claimed_us;
}

/* A misdated report's file may be much younger than the report. It yields to a soundly dated one, unless
 * that is so old that its host would have written another by then. */
static int64_t rank_us(const Arrival *arrival) {
    return arrival->time_us - (arrival->is_misdated ? REPORT_INTERVAL_US : 0);
}

bool arrival_is_later(const Arrival *arrival, const Arrival *than) {
    if (arrival->sequence != 0 && arrival->sequence == than->sequence)
        return arrival->position > than->position;
    if (arrival->stream != 0 && arrival->stream == than->stream && arrival->is_rotated != than->is_rotated)
        return than->is_rotated;
    return rank_us(arrival) >= rank_us(than);
}
