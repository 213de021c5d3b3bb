/* Finds the step that an update has made in this machine's own timings. */
#pragma once

#include "cost/rounds.h"

typedef struct Move {
    ProbeId probe;
    const char *core_kind;
    double before_cycles;
    double after_cycles;
} Move;

typedef struct Step {
    const Setup *before;
    const Setup *after;
    size_t rounds_before;
    size_t rounds_after;
    size_t move_count;
    Move moves[PROBE_COUNT * CORE_KIND_LIMIT];
} Step;

/* Compares the latest rounds with those of the setup before. The result points into the rounds. */
bool step_find(const Rounds *rounds, Step *ret);

/* Names one pair of setups, so that its step is reported once. */
uint64_t step_id(const Step *step);
