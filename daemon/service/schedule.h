/* When a probe round may run. Pure: the clocks, the conditions and the random jitter are passed in. */
#pragma once

#include "base/clock.h"
#include "cost/rounds.h"

#define ROUND_BUDGET_MS 250
#define DAY_BUDGET_MS 2000

typedef struct Conditions {
    bool on_battery;
    double busy_cpus; /* over the last second */
    unsigned cpus;
    int64_t undisturbed_s; /* since boot or resume */
} Conditions;

/* Why a round must wait, or NULL. */
const char *schedule_obstacle(const Rounds *rounds, int64_t interval_s, int64_t now_s,
                              const Conditions *conditions);

/* How long until the next try. `jitter` is from 0 to 1, so that a fleet does not probe in step. */
int64_t schedule_delay_s(const Rounds *rounds, const Setup *setup, int64_t interval_s, const Now *now,
                         bool after_failure, double jitter);
