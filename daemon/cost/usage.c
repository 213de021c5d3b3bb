#include "cost/usage.h"

#define ASSUMED_CYCLE_NS (1 / 3.0)

/* The system time of nine real programs on an Ice Lake guest at 3.3 GHz: 0.6 and 0.9 us for each entry in
 * the two that mostly make calls, and 1.4 to 2.1 us in those that mostly take faults. */
#define CYCLES_PER_CALL 2500
#define CYCLES_PER_FAULT 6000
/* Whatever is left unexplained by faults, some of the time is in calls. */
#define LEAST_PART_IN_CALLS 0.1
/* Where faults were not counted either: the part of the system time that they typically take. */
#define USUAL_PART_IN_FAULTS 0.5
/* The same programs lie within this factor of the counts that their times give. */
#define UNCOUNTED_SPREAD 2.5

/* A hot loop hides the refilling of TLBs and predictors that real programs pay on top. */
#define AMPLIFICATION 3
#define AMPLIFICATION_WITH_PTI 7
/* Time spent copying, clearing or waiting for memory has few returns in it. */
#define LEAST_DENSITY 0.5
#define MOST_LOST 0.9

static double cycle_s(const Estimate *estimate) {
    return (isnan(estimate->timings.cycle_ns) ? ASSUMED_CYCLE_NS : estimate->timings.cycle_ns) / 1e9;
}

/* What one entry takes in a real program on this machine. It does more than the probe's operation does, by
 * the same factor as where the constants were measured; the price on entry is paid only once. */
static double cycles_per_entry(const Estimate *estimate, ProbeId operation, double reference_cycles) {
    const Counts counts = counts_of_operation(operation, estimate->prices.kernel);
    const double cycles = estimate->operation_cycles[operation];
    const double fixed = fmin(tariff_charge_for(&estimate->prices.total, &counts, GROWS_WITH_CROSSINGS).mid,
                              MOST_LOST * cycles);

    return (cycles - fixed) * reference_cycles / counts_kernel_cycles(&counts) + fixed / counts.of[ON_ENTRY];
}

static void infer_counts(const Estimate *estimate, double system_cycles, Usage *usage) {
    const double per_fault = cycles_per_entry(estimate, PROBE_FAULT, CYCLES_PER_FAULT);
    const double per_call = (cycles_per_entry(estimate, PROBE_READ, CYCLES_PER_CALL) +
                             cycles_per_entry(estimate, PROBE_FILE, CYCLES_PER_CALL)) /
                            2;

    /* The kernel also counts faults that it takes without a trap, so they too must fit in the time. */
    usage->faults = isnan(usage->faults)
                        ? USUAL_PART_IN_FAULTS * system_cycles / per_fault
                        : fmin(usage->faults, (1 - LEAST_PART_IN_CALLS) * system_cycles / per_fault);
    usage->syscalls = fmax(usage->syscalls, (system_cycles - usage->faults * per_fault) / per_call);
}

static double kernel_time_with_mitigations(const Prices *prices, const Work *work) {
    Counts counts = counts_of_work(work, &prices->typical[WORKLOAD_DESKTOP]);

    counts.of[ON_USER_WORK] = 0;
    return work->kernel_cycles + tariff_charge(&prices->total, &counts).mid;
}

/* The time grows with the work, though not in proportion, so the work is found by halving. */
static void take_out_mitigations(const Prices *prices, double system_cycles, Work *work) {
    enum {
        HALVINGS = 24
    };
    double low = 0, high = system_cycles;

    for (int step = 0; step < HALVINGS; step++) {
        work->kernel_cycles = (low + high) / 2;
        *(kernel_time_with_mitigations(prices, work) > system_cycles ? &high : &low) = work->kernel_cycles;
    }
    work->user_cycles /= 1 + prices->total.cycles[ON_USER_WORK].mid / WORK_CYCLES;
}

static Range lost_s(const Estimate *estimate, const Work *work, bool calls_were_counted) {
    const Prices *prices = &estimate->prices;
    const Counts counts = counts_of_work(work, &prices->typical[WORKLOAD_DESKTOP]);
    Range crossings = tariff_charge_for(&prices->total, &counts, GROWS_WITH_CROSSINGS);
    Range inside = tariff_charge_for(&prices->total, &counts, GROWS_WITH_KERNEL_TIME);

    inside.low *= LEAST_DENSITY;
    if (calls_were_counted)
        crossings.high *=
            prices->active & MECHANISM_BIT(MECHANISM_PTI) ? AMPLIFICATION_WITH_PTI : AMPLIFICATION;
    else
        crossings = range_widen(crossings, UNCOUNTED_SPREAD);
    return range_scale(range_sum(range_sum(crossings, inside),
                                 tariff_charge_for(&prices->total, &counts, GROWS_WITH_USER_TIME)),
                       cycle_s(estimate));
}

Range work_lost_s(const Estimate *estimate, const Work *work) {
    return estimate->no_basis ? RANGE_UNKNOWN : lost_s(estimate, work, false);
}

UsageCost usage_cost(const Estimate *estimate, const Usage *usage) {
    const double system_cycles = usage->system_s / cycle_s(estimate);
    Usage counted = *usage;

    if (estimate->no_basis)
        return (UsageCost){.lost_s = RANGE_UNKNOWN};
    if (!usage->has_all_syscalls)
        infer_counts(estimate, system_cycles, &counted);

    /* A voluntary switch happens inside a system call that is already counted. */
    Work work = {.entries = counted.syscalls + counted.faults + counted.preemptions,
                 .syscalls = counted.syscalls,
                 .switches = counted.switches,
                 .user_cycles = usage->user_s / cycle_s(estimate)};
    take_out_mitigations(&estimate->prices, system_cycles, &work);

    const Range lost = lost_s(estimate, &work, usage->has_all_syscalls);
    const double most_s = MOST_LOST * (usage->system_s + usage->user_s);
    /* Prices that do not fit in the time are in doubt, so the range must not close up against the limit. */
    const double low_s = lost.mid > most_s ? lost.low * most_s / lost.mid : lost.low;
    return (UsageCost){work, {low_s, fmin(lost.mid, most_s), fmin(lost.high, most_s)}};
}

MechanismSet usage_unpriced(const Estimate *estimate) {
    const MechanismSet active = estimate->prices.active;

    return estimate->prices.unpriced | mechanisms_in_role(active, ROLE_SANDBOX) |
           (estimate->smt_is_charged ? mechanisms_in_role(active, ROLE_SMT) : 0);
}

/* A command that runs in parallel loses its share of the CPU time; one that waits, of the whole. */
CommandCost command_cost(const Estimate *estimate, const CommandRun *run) {
    const double time_s =
        fmax(fmax(run->elapsed_s, run->usage.system_s + run->usage.user_s) - run->counting_s, 1e-6);
    Usage usage = run->usage;

    if (estimate->no_basis)
        return (CommandCost){RANGE_UNKNOWN, {RANGE_UNKNOWN, EVIDENCE_UNKNOWN}};
    usage.system_s -= run->counting_s;

    const UsageCost cost = usage_cost(estimate, &usage);
    const Counts counts = counts_of_work(&cost.work, &estimate->prices.typical[WORKLOAD_DESKTOP]);
    const Tariff local = prices_of_set(&estimate->prices, estimate->prices.local);
    const Range lost = cost.lost_s;
    return (CommandCost){
        .lost_s = lost,
        .figure = {{lost.low / (time_s - lost.low), lost.mid / (time_s - lost.mid),
                    lost.high / (time_s - lost.high)},
                   evidence_of_part(tariff_charge(&local, &counts).mid,
                                    tariff_charge(&estimate->prices.total, &counts).mid),
                   usage_unpriced(estimate) != 0},
        .clock_is_assumed = isnan(estimate->timings.cycle_ns),
    };
}
