#include "service/schedule.h"

#include <math.h>
#include <sys/param.h>

/* Each is cut down to the interval, where that is shorter. */
#define SETTLE_S (5 * MINUTE_S)
#define FIRST_SPREAD_S (10 * MINUTE_S)
#define RETRY_S (30 * MINUTE_S)

static double spent_today_ms(const Rounds *rounds, int64_t now_s) {
    double total_ms = 0;

    /* Attempts that a clock set back has put in the future count too. */
    FOREACH (attempt, &rounds->attempts)
        if (llabs(now_s - attempt->time_s) < DAY_S)
            total_ms += attempt->cpu_ms;
    return total_ms;
}

const char *schedule_obstacle(const Rounds *rounds, int64_t interval_s, int64_t now_s,
                              const Conditions *conditions) {
    if (conditions->undisturbed_s < MIN(SETTLE_S, interval_s))
        return "the machine has just started or woken";
    if (conditions->on_battery)
        return "the machine runs on battery";
    if (spent_today_ms(rounds, now_s) + ROUND_BUDGET_MS > DAY_BUDGET_MS)
        return "the day's CPU time is used up";
    return conditions->busy_cpus > fmin(0.4 * conditions->cpus, 2) ? "the machine is busy" : NULL;
}

static int64_t part_of(int64_t whole_s, double fraction) {
    return (int64_t)((double)whole_s * fraction);
}

int64_t schedule_delay_s(const Rounds *rounds, const Setup *setup, int64_t interval_s, const Now *now,
                         bool after_failure, double jitter) {
    const Round *latest = rounds_latest(rounds, setup);
    const int64_t earliest_s =
        MAX(MIN(SETTLE_S, interval_s) - now->boot_s, 0) + part_of(MIN(FIRST_SPREAD_S, interval_s), jitter);

    if (after_failure)
        return MAX(part_of(MIN(RETRY_S, interval_s), 1 + jitter / 2), 1);
    if (!latest)
        return earliest_s;

    const int64_t age_s = MAX(now->real_s - latest->time_s, 0);
    return MAX(part_of(interval_s, 0.9 + jitter / 5) - age_s, earliest_s);
}
