/* Runs every probe on one kind of core, in short batches spread over seconds. Of a replay it takes the
 * quietest batches that there were, and of the rest only those during which the gate was open. */
#pragma once

#include "catalog.h"
#include "cores.h"

typedef struct Result {
    const char *name;
    const char *reason; /* NULL if conclusive */
    double cycles;
    double ns;
    double spread; /* between the quartiles, as a fraction */
    size_t batches;
} Result;

typedef struct Run {
    const CoreKind *kind;
    Abilities abilities;
    double budget_ms;     /* of CPU time */
    double replays_ms;    /* the part of it for the replays */
    double reference_ipc; /* from earlier rounds, or 0; raised if this round does better */
    bool no_sibling;      /* nothing else can share the core, so this round's best needs no reference */

    int cpu;
    double best_ipc;
    size_t result_count;
    Result results[PROBE_TOTAL];
} Run;

int harness_run(Run *run);

/* Of this process and the children that it has reaped. */
double cpu_time_ms(void);
