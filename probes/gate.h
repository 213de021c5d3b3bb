/* Tells whether the core is ours alone just now, and how long its cycle is.
 *
 * A busy sibling thread, even one outside this guest, slows everything by up to half and lasts for
 * seconds, so no statistic over the timings can remove it. A run of no-ops shows it directly. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define GATE_TOLERANCE 0.02

typedef struct Gate {
    double cycle_ns;
    double ipc; /* no-ops per cycle */
} Gate;

double clock_ns(void);

/* What reading the clock itself takes; with a slow clock source that is not negligible. */
double clock_overhead_ns(void);

Gate gate_read(double overhead_ns);

/* What this CPU is known to exceed when it has the core to itself, or 0. */
double minimum_ipc(void);

/* A guest may share its core with a sibling that it cannot see. */
bool may_be_guest(void);

/* Sorts the values. */
double quantile(double *values, size_t count, double fraction);

/* The middle of the highest tight cluster, or 0. A single high reading is an interrupted calibration. */
double best_ipc(double *values, size_t count);
