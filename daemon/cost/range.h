/* A figure with the plausible values on either side of it. */
#pragma once

#include <math.h>

typedef struct Range {
    double low;
    double mid;
    double high;
} Range;

#define RANGE_UNKNOWN ((Range){NAN, NAN, NAN})

static inline Range range_scale(Range range, double factor) {
    return (Range){range.low * factor, range.mid * factor, range.high * factor};
}

static inline Range range_sum(Range a, Range b) {
    return (Range){a.low + b.low, a.mid + b.mid, a.high + b.high};
}

/* For a figure that may also be off by a factor, for a reason of its own: the two errors add as squares. */
static inline Range range_widen(Range range, double factor) {
    return (Range){fmax(range.mid - hypot(range.mid - range.low, range.mid * (1 - 1 / factor)), 0), range.mid,
                   range.mid + hypot(range.high - range.mid, range.mid * (factor - 1))};
}
