#include "harness.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "gate.h"

enum {
    BATCH_NS = 20000,
    PAUSE_NS = 10000000,
    SLOTS = 200,         /* two seconds */
    SLOTS_AT_MOST = 500, /* while too few batches have counted */
    SLOTS_BEFORE_MOVING = 3,
    SLOT_LIMIT_MS = 2, /* well below a frame of video */
    /* Timings drift a little from one quiet spell to the next, so a figure must rest on many. */
    SLOTS_NEEDED = 8,
    SLOTS_WANTED = 50,
    BATCH_LIMIT = 512,
    BATCHES_NEEDED = 5,
    SLOTS_PER_REPLAY = 8,
    QUIETEST_BATCHES = 10, /* of a replay, whose lowest is its figure */
    REPLAY_BATCHES_NEEDED = 3,
    GATE_LIMIT = 16384,
};

/* What the gate lets through, interrupts and neighbours' use of the caches, only ever adds time. */
#define LOW_QUANTILE 0.02

typedef struct Batch {
    double cycles;
    double ns;
    double ipc_low;
    double ipc_high;
    unsigned slot;
} Batch;

typedef struct Track {
    Fixture fixture;
    const char *refusal;
    unsigned operations; /* per batch */
    size_t batch_count;
    Batch batches[BATCH_LIMIT];
} Track;

typedef struct Harness {
    Run *run;
    double overhead_ns;
    double start_ms;
    double replays_spent_ms;
    double minimum_ipc;
    double gate_ipc; /* what the gate is held to while measuring */
    unsigned slot;
    size_t turn;
    size_t gate_count;
    double gates[GATE_LIMIT];
    Track tracks[PROBE_TOTAL];
} Harness;

static double milliseconds(struct timeval time) {
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static double clock_ms(clockid_t clock) {
    struct timespec time = {0};

    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

double cpu_time_ms(void) {
    struct rusage children = {0};

    getrusage(RUSAGE_CHILDREN, &children);
    return clock_ms(CLOCK_PROCESS_CPUTIME_ID) + milliseconds(children.ru_utime) +
           milliseconds(children.ru_stime);
}

static double spent_ms(const Harness *harness) {
    double total = cpu_time_ms() - harness->start_ms;

    for (size_t i = 0; i < PROBE_TOTAL; i++) {
        clockid_t clock;
        if (harness->tracks[i].fixture.partner > 0 &&
            clock_getcpuclockid(harness->tracks[i].fixture.partner, &clock) == 0)
            total += clock_ms(clock);
    }
    return total;
}

static int move_to(Harness *harness, int cpu) {
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET((size_t)cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) < 0)
        return -errno;
    for (size_t i = 0; i < PROBE_TOTAL; i++)
        if (harness->tracks[i].fixture.partner > 0)
            sched_setaffinity(harness->tracks[i].fixture.partner, sizeof only, &only);
    harness->run->cpu = cpu;
    return 0;
}

/* The kernel may accept the call and do nothing, so the state is read back. */
static bool set_guard(Guard guard, bool on) {
    const unsigned long which = guard == GUARD_STORE_BYPASS ? PR_SPEC_STORE_BYPASS : PR_SPEC_INDIRECT_BRANCH;
    const unsigned long state = on ? PR_SPEC_DISABLE : PR_SPEC_ENABLE;

    return guard == GUARD_NONE ||
           (prctl(PR_SET_SPECULATION_CTRL, which, state, 0UL, 0UL) == 0 &&
            prctl(PR_GET_SPECULATION_CTRL, which, 0UL, 0UL, 0UL) == (int)(PR_SPEC_PRCTL | state));
}

static bool guard_is_free(Guard guard) {
    const unsigned long which = guard == GUARD_STORE_BYPASS ? PR_SPEC_STORE_BYPASS : PR_SPEC_INDIRECT_BRANCH;

    /* A guard that whoever started us had switched on stays on. */
    return guard == GUARD_NONE ||
           (prctl(PR_GET_SPECULATION_CTRL, which, 0UL, 0UL, 0UL) == (int)(PR_SPEC_PRCTL | PR_SPEC_ENABLE) &&
            set_guard(guard, true) && set_guard(guard, false));
}

/* Sizes a batch in powers of two, so that noise seldom changes it from one round to the next. */
static int size_batch(const Probe *probe, Track *track) {
    if (probe->fixed_batch > 0) {
        track->operations = probe->fixed_batch;
        return 0;
    }
    for (track->operations = 1; track->operations < 1U << 16; track->operations *= 2) {
        double fastest_ns = 1e18;
        for (int attempt = 0; attempt < 3; attempt++) {
            const double start = clock_ns();
            const int r = probe->run(&track->fixture, track->operations);
            if (r < 0)
                return r;
            const double took_ns = clock_ns() - start;
            fastest_ns = MIN(fastest_ns, took_ns);
        }
        if (fastest_ns > BATCH_NS * 0.6)
            break;
    }
    return 0;
}

static void prepare(const Probe *probe, const Abilities *abilities, Track *track) {
    track->fixture = FIXTURE_EMPTY;
    track->refusal = probe_obstacle(probe, abilities);
    if (!track->refusal && !guard_is_free(probe->guard))
        track->refusal = "the kernel does not let a task switch this";
    if (track->refusal)
        return;

    int r = probe->prepare ? probe->prepare(&track->fixture) : 0;
    if (r >= 0)
        r = size_batch(probe, track);
    if (r < 0)
        track->refusal = strerror(-r);
}

static bool near(double value, double target) {
    return value >= target * (1 - GATE_TOLERANCE) && value <= target * (1 + GATE_TOLERANCE);
}

/* Two readings that agree are worth remembering. Returns whether the gate is open. */
static bool judge_gates(Harness *harness, Gate first, Gate second) {
    const double ipc = MIN(first.ipc, second.ipc);

    if (near(first.cycle_ns, second.cycle_ns) && near(first.ipc, second.ipc) &&
        harness->gate_count < GATE_LIMIT)
        harness->gates[harness->gate_count++] = ipc;
    return ipc >= harness->gate_ipc * (1 - GATE_TOLERANCE);
}

static bool run_batch(Harness *harness, const Probe *probe, Track *track) {
    set_guard(probe->guard, true);
    int r = probe->run(&track->fixture, track->operations); /* warms caches and predictors */
    const Gate before = gate_read(harness->overhead_ns);
    const double start = clock_ns();
    if (r >= 0)
        r = probe->run(&track->fixture, track->operations);
    const double ns = (clock_ns() - start - harness->overhead_ns) / track->operations;
    const Gate after = gate_read(harness->overhead_ns);
    set_guard(probe->guard, false);

    const bool open = judge_gates(harness, before, after);
    if (r < 0)
        track->refusal = strerror(-r);
    else if ((open || probe->is_replay) && near(before.cycle_ns, after.cycle_ns))
        track->batches[track->batch_count++] =
            (Batch){2 * ns / (before.cycle_ns + after.cycle_ns), ns, MIN(before.ipc, after.ipc),
                    MAX(before.ipc, after.ipc), harness->slot};
    return open;
}

/* Measures until the gate closes or the allowance is used. Returns whether it was open at all. */
static bool run_slot(Harness *harness, double allowance_ms) {
    gate_read(harness->overhead_ns); /* the core has just woken */
    const Gate first = gate_read(harness->overhead_ns);
    if (!judge_gates(harness, first, gate_read(harness->overhead_ns)))
        return false;

    const double end_ns = clock_ns() + allowance_ms * 1e6;
    for (unsigned closed = 0; closed < 6 && clock_ns() < end_ns; harness->turn++) {
        const size_t index = harness->turn % PROBE_TOTAL, pass = harness->turn / PROBE_TOTAL;
        Track *track = &harness->tracks[index];
        if (!track->refusal && !probes[index].is_replay && track->batch_count < BATCH_LIMIT &&
            (pass + index) % probes[index].every == 0)
            closed = run_batch(harness, &probes[index], track) ? 0 : closed + 1;
    }
    return true;
}

static bool counts(const Batch *batch, double ipc) {
    return near(batch->ipc_low, ipc) && near(batch->ipc_high, ipc);
}

/* The slots in which the first probe had a batch that counts. */
static unsigned quiet_slots(const Harness *harness) {
    const Track *track = &harness->tracks[0];
    const Batch *previous = NULL;
    unsigned count = 0;

    for (const Batch *batch = track->batches; batch < track->batches + track->batch_count; batch++)
        if (counts(batch, harness->gate_ipc)) {
            count += !previous || previous->slot != batch->slot;
            previous = batch;
        }
    return count;
}

static size_t counted_batches(const Track *track, double ipc, double *cycles, double *ns) {
    size_t count = 0;

    for (const Batch *batch = track->batches; batch < track->batches + track->batch_count; batch++)
        if (counts(batch, ipc)) {
            cycles[count] = batch->cycles;
            ns[count++] = batch->ns;
        }
    return count;
}

static int quietest_first(const void *left, const void *right) {
    const Batch *a = left, *b = right;

    return (a->ipc_low < b->ipc_low) - (a->ipc_low > b->ipc_low);
}

static size_t quietest_batches(Track *track, double *cycles, double *ns) {
    size_t count = 0;

    qsort(track->batches, track->batch_count, sizeof(Batch), quietest_first);
    for (; count < MIN(track->batch_count, QUIETEST_BATCHES); count++) {
        cycles[count] = track->batches[count].cycles;
        ns[count] = track->batches[count].ns;
    }
    return count;
}

/* With nothing to compare, a best that fills a wide core's every slot cannot have been a shared one. */
static bool is_trusted(const Run *run) {
    const double width = (double)(int)(run->best_ipc + 0.5);

    return run->reference_ipc > 0 || run->no_sibling ||
           (width >= 4 && run->best_ipc > width * 0.97 && run->best_ipc < width * 1.03);
}

static void update_gate(Harness *harness) {
    Run *run = harness->run;

    run->best_ipc = best_ipc(harness->gates, harness->gate_count);
    const double expected = MAX(run->reference_ipc, harness->minimum_ipc);
    harness->gate_ipc = run->best_ipc > expected * (1 - GATE_TOLERANCE) ? run->best_ipc : expected;
}

/* In turns, so that a replay and what it is compared with meet the same conditions. */
static void run_replays(Harness *harness) {
    const double start_ms = spent_ms(harness);

    if (harness->replays_spent_ms >= harness->run->replays_ms)
        return;
    gate_read(harness->overhead_ns); /* the core has just woken */
    for (size_t i = 0; i < PROBE_TOTAL; i++)
        if (probes[i].is_replay && !harness->tracks[i].refusal)
            run_batch(harness, &probes[i], &harness->tracks[i]);
    harness->replays_spent_ms += spent_ms(harness) - start_ms;
}

/* It goes from core to core, for the best chance of a quiet moment. */
static void measure_replays_alone(Harness *harness) {
    for (unsigned slot = 0; slot < SLOTS && spent_ms(harness) < harness->run->replays_ms;
         slot += SLOTS_PER_REPLAY) {
        run_replays(harness);
        move_to(harness, cpu_after(&harness->run->kind->cpus, harness->run->cpu));
        nanosleep(&(struct timespec){.tv_nsec = (long)SLOTS_PER_REPLAY * PAUSE_NS}, NULL);
    }
}

static void measure(Harness *harness) {
    const Run *run = harness->run;

    for (unsigned slot = 0, closed = 0; slot < SLOTS_AT_MOST; slot++) {
        const double left_ms = run->budget_ms - spent_ms(harness);
        if (left_ms <= 0 || (slot >= SLOTS && quiet_slots(harness) >= SLOTS_WANTED))
            break;
        harness->slot = slot;
        /* Quiet spells can be rare, so what closed slots saved is spent as soon as the gate opens. */
        const double saved_ms = run->budget_ms * (slot + 1) / SLOTS - (run->budget_ms - left_ms);
        const double allowance_ms = MIN(left_ms, MIN(saved_ms, SLOT_LIMIT_MS));
        if (slot % SLOTS_PER_REPLAY == 0)
            run_replays(harness);
        else
            closed = run_slot(harness, allowance_ms) ? 0 : closed + 1;
        if (closed > 0 && closed % SLOTS_BEFORE_MOVING == 0)
            move_to(harness, cpu_after(&run->kind->cpus, run->cpu));
        if (slot % 8 == 0)
            update_gate(harness);
        nanosleep(&(struct timespec){.tv_nsec = slot < SLOTS ? PAUSE_NS : 2 * PAUSE_NS}, NULL);
    }
    update_gate(harness);
}

static Result conclude(Harness *harness, size_t index) {
    Track *track = &harness->tracks[index];
    const bool is_gated = !probes[index].is_replay;
    double cycles[BATCH_LIMIT], ns[BATCH_LIMIT];
    Result result = {.name = probes[index].name, .reason = track->refusal};

    result.batches = is_gated ? counted_batches(track, harness->gate_ipc, cycles, ns)
                              : quietest_batches(track, cycles, ns);
    if (!result.reason && is_gated &&
        (result.batches < BATCHES_NEEDED || quiet_slots(harness) < SLOTS_NEEDED || !is_trusted(harness->run)))
        result.reason = "the core was not quiet for long enough";
    if (!result.reason && result.batches < REPLAY_BATCHES_NEEDED)
        result.reason = "the core's clock did not hold still";
    if (result.reason)
        return result;
    result.cycles = quantile(cycles, result.batches, LOW_QUANTILE);
    result.ns = quantile(ns, result.batches, LOW_QUANTILE);
    result.spread =
        (quantile(cycles, result.batches, 0.75) - quantile(cycles, result.batches, 0.25)) / result.cycles;
    return result;
}

int harness_run(Run *run) {
    /* Apart from the heap and kept from children, so that the cost of a fork does not grow with it. */
    Harness *harness =
        mmap(NULL, sizeof *harness, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (harness == MAP_FAILED)
        return -errno;
    harness->run = run;
    harness->start_ms = cpu_time_ms();
    harness->minimum_ipc = minimum_ipc();
    update_gate(harness);

    /* The scheduler has put us on an idle CPU if there is one. */
    const int r = move_to(harness, cpu_after(&run->kind->cpus, MAX(sched_getcpu(), 0) - 1));
    if (r >= 0) {
        for (size_t i = 0; i < PROBE_TOTAL; i++)
            prepare(&probes[i], &run->abilities, &harness->tracks[i]);
        madvise(harness, sizeof *harness, MADV_DONTFORK);
        harness->overhead_ns = clock_overhead_ns();
        (run->abilities.only_replays ? measure_replays_alone : measure)(harness);
        for (size_t i = 0; i < PROBE_TOTAL; i++) {
            run->results[run->result_count++] = conclude(harness, i);
            fixture_release(&harness->tracks[i].fixture);
        }
        run->reference_ipc = harness->gate_ipc;
    }
    munmap(harness, sizeof *harness);
    return r;
}
