#include "cost/prices.h"

#include <math.h>

const char *const origin_names[ORIGIN_COUNT] = {
    [ORIGIN_PUBLISHED] = "published", [ORIGIN_PROBE] = "probe", [ORIGIN_SITE] = "site"};

/* In the published runs, PTI and VERW (950 cycles) make 0.6 of the load and retpolines the rest. */
#define LOAD_PER_ENTRY_CYCLE (0.6 / 950)
/* Kernel work takes this much longer for each unit of body load. */
#define STRETCH_PER_BODY (1.0 / 3)
#define BARE_SYSCALL_CYCLES 70
/* A hot loop hides the refilling of TLBs and predictors that real programs pay on top. */
#define AMPLIFICATION 3
#define AMPLIFICATION_WITH_PTI 7

static Range range_scale(Range range, double factor) {
    return (Range){range.low * factor, range.mid * factor, range.high * factor};
}

static void range_add(Range *sum, Range range) {
    *sum = (Range){sum->low + range.low, sum->mid + range.mid, sum->high + range.high};
}

static double probed_cycles(const MechanismInfo *info, const Timings *timings) {
    if (info->events == 0)
        return NAN;

    const double cycles =
        timings->cycles[info->probe] - (info->less < PROBE_COUNT ? timings->cycles[info->less] : 0);
    return isnan(cycles) ? NAN : fmax(cycles, 0) / info->events;
}

/* No data shows that a probed price predicts better, so it moves the range but does not narrow it. */
static Range weight_with_probe(const MechanismInfo *info, double cycles) {
    if (info->role == ROLE_BODY)
        return range_scale(info->weight, fmin(fmax(cycles / info->cycles, 0.5), 2));
    return info->weight.mid > 0 ? range_scale(info->weight, cycles / info->weight.mid)
                                : (Range){cycles / 2, cycles, cycles * 1.5};
}

static void add_price(Prices *prices, Mechanism mechanism, const Timings *timings) {
    const MechanismInfo *info = &mechanisms[mechanism];
    const bool weighs = info->role == ROLE_ENTRY || info->role == ROLE_BODY;
    const double probed = probed_cycles(info, timings),
                 published = info->role == ROLE_ENTRY ? info->weight.mid : info->cycles;
    const Range weight = weighs && !isnan(probed) ? weight_with_probe(info, probed) : info->weight;
    Price *price = &prices->of[mechanism];

    price->cycles = !isnan(probed) ? probed : published > 0 ? published : NAN;
    price->included = weighs ? !isnan(probed) || weight.mid > 0 : info->role <= ROLE_BUNDLED;
    price->origin = !isnan(probed) ? ORIGIN_PROBE : price->included ? ORIGIN_PUBLISHED : ORIGIN_NONE;
    if (!weighs)
        return;
    price->load = weight.mid * (info->role == ROLE_ENTRY ? LOAD_PER_ENTRY_CYCLE : 1);
    prices->probed |= !isnan(probed);
    range_add(info->role == ROLE_ENTRY ? &prices->entry_cycles : &prices->body, weight);
}

static Prices price_each(MechanismSet active, const Timings *timings) {
    Prices prices = {.active = active};

    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        if (active & MECHANISM_BIT(mechanism))
            add_price(&prices, mechanism, timings);
    return prices;
}

Prices prices_published(MechanismSet active) {
    const Timings none = timings_none();

    return price_each(active, &none);
}

/* A price does not prove that the kernel pays it: the parts must fit inside the measured whole. */
static void fit_into_syscall(Prices *prices, double syscall_cycles) {
    const double room = fmax(syscall_cycles - BARE_SYSCALL_CYCLES, 0);
    Range *entry = &prices->entry_cycles;

    if (isnan(syscall_cycles) || entry->high <= room)
        return;
    for (Mechanism mechanism = 0; entry->mid > room && mechanism < MECHANISM_COUNT; mechanism++)
        if (prices->active & MECHANISM_BIT(mechanism) && mechanisms[mechanism].role == ROLE_ENTRY) {
            prices->of[mechanism].cycles *= room / entry->mid;
            prices->of[mechanism].load *= room / entry->mid;
            prices->bounded = true;
        }
    *entry = (Range){entry->low * fmin(room / entry->mid, 1), fmin(entry->mid, room), room};
    prices->probed = true;
}

/* Probes run on one thread and in no sandbox, so these are all that they can tell apart. */
static MechanismSet in_kernel(MechanismSet set) {
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        const Role role = mechanisms[mechanism].role;
        if (role != ROLE_ENTRY && role != ROLE_BODY && role != ROLE_UNPRICED_KERNEL)
            set &= ~MECHANISM_BIT(mechanism);
    }
    return set;
}

/* The speculation state in a sandbox's description follows the mitigations; its seccomp part does not. */
static bool same_filters(const BaselineRun *a, const BaselineRun *b) {
    const char *left = or_empty(a->sandbox);

    return strncmp(left, or_empty(b->sandbox), strcspn(left, ";")) == 0;
}

static const BaselineRun *find_site_run(const Baselines *baselines, const Cpu *cpu, MechanismSet wanted,
                                        const BaselineRun *like, const Baseline **ret_file) {
    const BaselineRun *found = NULL;

    FOREACH (baseline, baselines)
        FOREACH (run, &baseline->runs)
            if (!isnan(run->timings.cycles[PROBE_SYSCALL]) && in_kernel(run->mechanisms) == wanted &&
                (!like || same_filters(run, like)) && baseline_is_for(baseline, cpu)) {
                found = run;
                *ret_file = baseline;
            }
    return found;
}

static double site_body(const Timings *on, const Timings *off, double entry_cycles) {
    double stretches[PROBE_COMPUTE];
    size_t count = 0;

    for (ProbeId id = PROBE_SYSCALL + 1; id < PROBE_COMPUTE; id++)
        if (!isnan(on->cycles[id] + off->cycles[id]))
            stretches[count++] =
                (on->cycles[id] - probe_infos[id].kernel_entries * entry_cycles) / off->cycles[id] - 1;
    return count > 0 ? fmax(median(stretches, count), 0) / STRETCH_PER_BODY : NAN;
}

static void apply_site(Prices *prices, const Cpu *cpu, const Baselines *baselines) {
    const MechanismSet measured = in_kernel(prices->active);
    const Baseline *file = NULL, *off_file = NULL;
    const BaselineRun *on = measured ? find_site_run(baselines, cpu, measured, NULL, &file) : NULL;
    const BaselineRun *off = on ? find_site_run(baselines, cpu, 0, on, &off_file) : NULL;

    if (!off)
        return;

    const double load_before = prices_load(prices).mid, entry_before = prices->entry_cycles.mid;
    const double entry = fmax(on->timings.cycles[PROBE_SYSCALL] - off->timings.cycles[PROBE_SYSCALL], 0);
    const double body = site_body(&on->timings, &off->timings, entry);
    prices->site = file;
    prices->probed = prices->bounded = false;
    prices->entry_cycles = (Range){entry * 0.9, entry, entry * 1.1};
    if (!isnan(body))
        prices->body = (Range){body / 2, body, body * 2};
    for (ProbeId id = 0; id < PROBE_COUNT; id++)
        prices->site_share[id] = 1 - off->timings.cycles[id] / on->timings.cycles[id];

    /* The measurement is of them all together; the published prices only share it out. */
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        Price *price = &prices->of[mechanism];
        if (!(measured & MECHANISM_BIT(mechanism)))
            continue;
        price->load = load_before > 0 ? price->load * prices_load(prices).mid / load_before : 0;
        price->cycles = mechanisms[mechanism].role == ROLE_ENTRY && entry_before > 0
                            ? price->cycles * entry / entry_before
                            : price->cycles;
        price->included = true;
        price->origin = ORIGIN_SITE;
    }
}

Prices prices_make(MechanismSet active, const Cpu *cpu, const Timings *timings, const Baselines *baselines) {
    Prices prices = price_each(active, timings);

    fit_into_syscall(&prices, timings->cycles[PROBE_SYSCALL]);
    apply_site(&prices, cpu, baselines);
    return prices;
}

Range prices_load(const Prices *prices) {
    Range load = range_scale(prices->entry_cycles, LOAD_PER_ENTRY_CYCLE);

    range_add(&load, prices->body);
    return load;
}

/* The part of some kernel time that goes to a fixed charge and to the stretching of the rest. */
static double lost_of(double total, double charge, double body) {
    const double stretch = body * STRETCH_PER_BODY;

    return charge + fmax(total - charge, 0) * stretch / (1 + stretch);
}

double prices_share(const Prices *prices, ProbeId probe, double cycles) {
    if (probe > PROBE_COMPUTE || isnan(cycles))
        return NAN;
    if (probe == PROBE_COMPUTE)
        return 0;
    if (prices->site && !isnan(prices->site_share[probe]))
        return prices->site_share[probe];
    return fmin(
        lost_of(cycles, probe_infos[probe].kernel_entries * prices->entry_cycles.mid, prices->body.mid) /
            cycles,
        1);
}

Range prices_lost_s(const Prices *prices, const Usage *usage, double cycle_ns) {
    /* A voluntary switch happens inside a system call that is already counted. */
    const double seconds_per_cycle = (usage->syscalls + usage->faults + usage->preemptions) * cycle_ns / 1e9;
    const double amplification =
        prices->active & MECHANISM_BIT(MECHANISM_PTI) ? AMPLIFICATION_WITH_PTI : AMPLIFICATION;
    const double most_s = 0.9 * (usage->system_s + usage->user_s);

    return (Range){
        fmin(lost_of(usage->system_s, seconds_per_cycle * prices->entry_cycles.low, prices->body.low),
             most_s),
        fmin(lost_of(usage->system_s, seconds_per_cycle * prices->entry_cycles.mid, prices->body.mid),
             most_s),
        fmin(lost_of(usage->system_s, seconds_per_cycle * prices->entry_cycles.high * amplification,
                     prices->body.high),
             most_s),
    };
}
