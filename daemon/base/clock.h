/* Dates and durations. Dates are UTC and ISO 8601, in and out. */
#pragma once

#include <time.h>

#include "base/error.h"

#define MINUTE_S INT64_C(60)
#define HOUR_S (60 * MINUTE_S)
#define DAY_S (24 * HOUR_S)
#define USEC_PER_S INT64_C(1000000)

/* One moment on the three clocks. Logic takes this as an argument, so that tests can drive time. */
typedef struct Now {
    int64_t real_s;
    int64_t awake_s; /* since boot, without suspend */
    int64_t boot_s;  /* since boot, with suspend */
} Now;

Now now_read(void);
int64_t clock_read_us(clockid_t clock);

typedef struct TimeText {
    char text[32];
} TimeText;

TimeText time_format(int64_t time_s);
TimeText date_format(int64_t time_s);
TimeText duration_format(int64_t duration_s);

/* A date with the year first or the month by name, and optionally a time and a zone. */
int time_parse(const char *string, int64_t *ret_s, Error *error);

/* "90s", "5 min", "1h 30min". A bare number is seconds, as in systemd. */
int duration_parse(const char *string, int64_t *ret_s, Error *error);
