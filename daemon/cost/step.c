#include "cost/step.h"

#include <math.h>

enum {
    ROUNDS_FOR_STEADY = 3,
    ROUNDS_FOR_OTHERS = 6,
    ROUNDS_TO_DECIDE = 8, /* what moves later than this was not the update */
};

/* A reboot alone lays the kernel out anew, which no number of rounds within one boot can show. */
#define LEAST_SHIFT_STEADY 0.08
#define LEAST_SHIFT_OTHERS 0.20
#define LEAST_SHIFT_CONTROL 0.05

typedef struct Side {
    const Round *rounds[ROUND_LIMIT];
    size_t count;
} Side;

/* Collects the run of rounds that share the setup of the one before `end`. Returns where the run begins. */
static size_t collect(const Rounds *rounds, size_t end, Side *side) {
    const Round *all = rounds->conclusive.items, *latest = &all[rounds->conclusive.count - 1];
    const Setup *setup = &all[end - 1].setup;

    side->count = 0;
    for (; end > 0 && setup_equal(&all[end - 1].setup, setup); end--)
        if (rounds_comparable(&all[end - 1], latest) && side->count < ROUND_LIMIT)
            side->rounds[side->count++] = &all[end - 1];
    return end;
}

static size_t values_of(const Side *side, size_t core, ProbeId probe, double *values) {
    size_t count = 0;

    for (size_t i = 0; i < side->count; i++)
        if (!isnan(side->rounds[i]->cores[core].timings.cycles[probe]))
            values[count++] = side->rounds[i]->cores[core].timings.cycles[probe];
    return count;
}

/* Moved means: by more than twice the spread of either side, so that no two rounds overlap. */
static bool has_moved(const Side *before, const Side *after, size_t core, size_t needed, double least_shift,
                      Move *move) {
    double old[ROUND_LIMIT], new[ROUND_LIMIT];
    const size_t old_count = values_of(before, core, move->probe, old),
                 new_count = values_of(after, core, move->probe, new);

    if (old_count < needed || new_count < needed)
        return false;
    move->before_cycles = median(old, old_count);
    move->after_cycles = median(new, new_count);

    const double noise = fmax(old[old_count - 1] - old[0], new[new_count - 1] - new[0]);
    return fabs(move->after_cycles - move->before_cycles) >
           fmax(2 * noise, least_shift * move->before_cycles);
}

bool step_find(const Rounds *rounds, Step *ret) {
    Side before = {0}, after = {0};

    if (rounds->conclusive.count == 0)
        return false;
    size_t end = collect(rounds, rounds->conclusive.count, &after);
    while (end > 0 && before.count < ROUNDS_FOR_STEADY)
        end = collect(rounds, end, &before);
    if (before.count < ROUNDS_FOR_STEADY || after.count == 0 || after.count > ROUNDS_TO_DECIDE ||
        setup_equal(&before.rounds[0]->setup, &after.rounds[0]->setup))
        return false;

    *ret = (Step){&before.rounds[0]->setup, &after.rounds[0]->setup, before.count, after.count};
    for (size_t core = 0; core < after.rounds[0]->core_count; core++) {
        if (has_moved(&before, &after, core, 1, LEAST_SHIFT_CONTROL, &(Move){.probe = PROBE_COMPUTE}))
            return false;
        FOREACH_OPERATION (probe) {
            const bool steady = probe_infos[probe].steady;
            Move move = {probe, after.rounds[0]->cores[core].kind};
            if (has_moved(&before, &after, core, steady ? ROUNDS_FOR_STEADY : ROUNDS_FOR_OTHERS,
                          steady ? LEAST_SHIFT_STEADY : LEAST_SHIFT_OTHERS, &move))
                ret->moves[ret->move_count++] = move;
        }
    }
    return ret->move_count > 0;
}

uint64_t step_id(const Step *step) {
    return (step->before->hash ^ step->before->mechanisms) * 31 +
           (step->after->hash ^ step->after->mechanisms);
}
