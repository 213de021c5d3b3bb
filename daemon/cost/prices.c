#include "cost/prices.h"

const char *const origin_names[ORIGIN_COUNT] = {
    [ORIGIN_ASSUMED] = "assumed",
    [ORIGIN_PUBLISHED] = "published",
    [ORIGIN_PROBE] = "probe",
    [ORIGIN_SITE] = "site",
};

/* The instructions that enter and leave the kernel take about 70 cycles of an empty call's 250. No
 * operation is taken to be faster without mitigations than that part of its usual time. */
#define LEAST_PLAIN_PART (70.0 / 250)
/* From one CPU and kernel build to another, an operation's time without mitigations varies by this factor. */
#define PLAIN_TIME_SPREAD 1.5
/* A replay runs hot and alone, so the kernel more often pays more than less. */
#define REPLAY_LOW 0.8
#define REPLAY_HIGH 1.5
#define CORRECTED_REPLAY_HIGH 1.25

Range tariff_charge_for(const Tariff *tariff, const Counts *counts, Growth growth) {
    Range sum = {0};

    FOREACH_EVENT (event)
        if (kernel_events[event].growth == growth)
            sum = range_sum(sum, range_scale(tariff->cycles[event], counts->of[event]));
    return sum;
}

Range tariff_charge(const Tariff *tariff, const Counts *counts) {
    Range sum = {0};

    FOREACH_EVENT (event)
        sum = range_sum(sum, range_scale(tariff->cycles[event], counts->of[event]));
    return sum;
}

Tariff prices_of_set(const Prices *prices, MechanismSet set) {
    Tariff sum = {0};

    FOREACH_MECHANISM (mechanism, set & prices->active)
        FOREACH_EVENT (event)
            sum.cycles[event] = range_sum(sum.cycles[event], prices->of[mechanism].tariff.cycles[event]);
    return sum;
}

void prices_add_up(Prices *prices) {
    prices->total = prices_of_set(prices, ~mechanisms_in_role(prices->active, ROLE_INSTRUCTIONS));
}

/* For each event, the nearest family that lists a price decides. */
static Price listed_price(const PriceList *list, Mechanism mechanism) {
    const Baseline *family = list->family;
    Price price = {.replayed_cycles = NAN};
    bool found[KERNEL_EVENT_COUNT] = {false};

    for (int depth = 0; family && depth < FAMILY_DEPTH_LIMIT; depth++) {
        FOREACH (listed, &family->prices) {
            if (listed->mechanism != mechanism || found[listed->event])
                continue;
            found[listed->event] = true;
            price.tariff.cycles[listed->event] = listed->cycles;
            if (price.origin == ORIGIN_NONE || listed->event == mechanism_infos[mechanism].event)
                price.origin = family->is_site      ? ORIGIN_SITE
                               : listed->is_assumed ? ORIGIN_ASSUMED
                                                    : ORIGIN_PUBLISHED;
        }
        family = baselines_parent(list->baselines, family);
    }
    return price;
}

static double replayed_cycles(const Replay *replay, const Timings *timings) {
    if (!timings || replay->events == 0)
        return NAN;

    const double cycles =
        timings->cycles[replay->probe] - (replay->less < PROBE_COUNT ? timings->cycles[replay->less] : 0);
    return isnan(cycles) ? NAN : fmax(cycles, 0) / replay->events;
}

/* A guest is told that the microcode is missing, but its host most often has it. */
static Mechanism in_effect(const PriceList *list, Mechanism mechanism) {
    if (mechanism != MECHANISM_VERW_ATTEMPTED || !list->cpu || !list->cpu->hypervisor)
        return mechanism;
    return streq(list->cpu->signature.vendor, VENDOR_AMD) ? MECHANISM_VERW_TSA : MECHANISM_VERW;
}

static Price price_one(const PriceList *list, Mechanism mechanism, const Timings *timings) {
    const Mechanism effective = in_effect(list, mechanism);
    const MechanismInfo *info = &mechanism_infos[effective];
    const double replayed = replayed_cycles(&info->replay, timings);
    const double paid = replayed * fmax(info->replay.in_kernel, 1);
    Price price = listed_price(list, effective);
    Range *chief = &price.tariff.cycles[info->event];
    const bool replay_missed = info->replay.may_miss && replayed < chief->low;

    if (effective != mechanism && price.origin != ORIGIN_NONE) {
        price.origin = ORIGIN_ASSUMED;
        chief->low = listed_price(list, mechanism).tariff.cycles[info->event].low;
    }
    if (isnan(replayed) || replay_missed)
        return price;
    price.replayed_cycles = replayed;
    price.origin = ORIGIN_PROBE;
    /* What a replay hides altogether still takes room in the kernel's caches. */
    if (info->role == ROLE_KERNEL)
        *chief = (Range){
            paid * REPLAY_LOW, paid,
            fmax(paid * (info->replay.in_kernel > 0 ? CORRECTED_REPLAY_HIGH : REPLAY_HIGH), chief->low)};
    return price;
}

bool prices_share_one_thunk(const Prices *prices) {
    return prices->active & MECHANISM_BIT(MECHANISM_SAFE_RET) &&
           prices->active & MECHANISM_BIT(MECHANISM_RETURN_THUNK);
}

/* Safe RET replaces the return thunk and its training on entry (arch/x86/lib/retpoline.S), so the two
 * together cost what safe RET costs alone. The thunk keeps the part that it would cost by itself. */
static void share_the_return_thunk(Prices *prices) {
    if (!prices_share_one_thunk(prices))
        return;
    FOREACH_EVENT (event) {
        Range *safe = &prices->of[MECHANISM_SAFE_RET].tariff.cycles[event];
        Range *thunk = &prices->of[MECHANISM_RETURN_THUNK].tariff.cycles[event];
        const double part = safe->mid > 0 ? fmin(thunk->mid / safe->mid, 1) : 0;
        *thunk = range_scale(*safe, part);
        *safe = range_scale(*safe, 1 - part);
    }
}

/* Scales the prices of one kind that an empty system call pays, until they are no more than `room`. */
static void shrink(Prices *prices, const Counts *call, Growth growth, double room) {
    const Range charge = tariff_charge_for(&prices->total, call, growth);
    const Range factor = {fmin(room / charge.mid, 1), fmin(room / charge.mid, 1),
                          fmin(room / charge.high, 1)};

    if (charge.high <= room)
        return;
    FOREACH_MECHANISM (mechanism, mechanisms_in_role(prices->active, ROLE_KERNEL))
        FOREACH_EVENT (event) {
            Range *cycles = &prices->of[mechanism].tariff.cycles[event];
            if (kernel_events[event].growth != growth || call->of[event] == 0 || cycles->high == 0)
                continue;
            *cycles = (Range){cycles->low * factor.low, cycles->mid * factor.mid,
                              fmax(cycles->high * factor.high, cycles->mid * factor.mid)};
            if (factor.mid < 1)
                prices->local |= MECHANISM_BIT(mechanism);
        }
    prices->bounded |= factor.mid < 1;
    prices_add_up(prices);
}

/* A price does not prove that the kernel pays it: the parts must fit inside the measured whole. Prices on
 * entry give way first, since those are the ones that no replay confirms. */
static void fit_into_syscall(Prices *prices, double syscall_cycles) {
    const Counts call = counts_of_operation(PROBE_SYSCALL, prices->kernel);
    const double room = fmax(syscall_cycles - LEAST_PLAIN_PART * probe_infos[PROBE_SYSCALL].plain_cycles, 0);
    const double inside = tariff_charge_for(&prices->total, &call, GROWS_WITH_KERNEL_TIME).mid;

    if (inside > room)
        shrink(prices, &call, GROWS_WITH_KERNEL_TIME, room);
    shrink(prices, &call, GROWS_WITH_CROSSINGS, fmax(room - inside, 0));
}

void prices_make(const PriceList *list, MechanismSet active, const Timings *timings, Prices *ret) {
    *ret = (Prices){.active = active, .kernel = list->kernel};
    counts_of_workloads(list->kernel, ret->typical);
    FOREACH_MECHANISM (mechanism, active) {
        const Role role = mechanism_infos[mechanism].role;
        Price *price = &ret->of[mechanism];

        *price = price_one(list, mechanism, timings);
        if (price->origin == ORIGIN_PROBE || price->origin == ORIGIN_SITE)
            ret->local |= role == ROLE_KERNEL || role == ROLE_PROGRAMS ? MECHANISM_BIT(mechanism) : 0;
        else if (price->origin == ORIGIN_NONE && (role == ROLE_SANDBOX || role == ROLE_SMT))
            price->origin = ORIGIN_PUBLISHED;
        else if (price->origin == ORIGIN_NONE && (role == ROLE_KERNEL || role == ROLE_PROGRAMS))
            ret->unpriced |= MECHANISM_BIT(mechanism);
        else if (price->origin == ORIGIN_NONE)
            price->origin = ORIGIN_ASSUMED; /* that ordinary programs do not pay it */
    }
    share_the_return_thunk(ret);
    prices_add_up(ret);
    if (timings && !isnan(timings->cycles[PROBE_SYSCALL]))
        fit_into_syscall(ret, timings->cycles[PROBE_SYSCALL]);
}

void prices_reach_efficiency_cores(Prices *prices, const Prices *efficiency) {
    FOREACH_MECHANISM (mechanism, mechanisms_in_role(prices->active & ~prices->unpriced, ROLE_KERNEL)) {
        Price *price = &prices->of[mechanism];
        const Price *other = &efficiency->of[mechanism];
        price->efficiency_cycles = prices_shown_cycles(efficiency, mechanism);
        price->efficiency_origin = other->origin == ORIGIN_PROBE ? ORIGIN_PROBE : ORIGIN_ASSUMED;
        FOREACH_EVENT (event) {
            Range *cycles = &price->tariff.cycles[event];
            cycles->low = fmin(cycles->low, other->tariff.cycles[event].mid);
            cycles->high = fmax(cycles->high, other->tariff.cycles[event].high);
        }
    }
    prices_add_up(prices);
}

double prices_shown_cycles(const Prices *prices, Mechanism mechanism) {
    const MechanismInfo *info = &mechanism_infos[mechanism];
    const Price *price = &prices->of[mechanism];

    if (info->per)
        return price->replayed_cycles;
    return prices->unpriced & MECHANISM_BIT(mechanism) ? NAN : price->tariff.cycles[info->event].mid;
}

/* Of a measured time, what the counted events do not explain is the work itself. Audit rules and security
 * agents add to that, and so lower the slowdown: they are never put down to mitigations. */
static double slowdown_within(double cycles, double least_plain, double counted, double stretch) {
    return cycles / fmax((cycles - counted) / (1 + stretch), fmin(least_plain, cycles)) - 1;
}

Range prices_slowdown(const Prices *prices, ProbeId operation, double cycles) {
    Counts counts = counts_of_operation(operation, prices->kernel);
    const double plain = counts_kernel_cycles(&counts);

    if (isnan(cycles))
        return range_widen(range_scale(tariff_charge(&prices->total, &counts), 1 / plain), PLAIN_TIME_SPREAD);

    counts.of[ON_KERNEL_WORK] = 0;
    const Range counted = tariff_charge(&prices->total, &counts);
    const Range stretch = range_scale(prices->total.cycles[ON_KERNEL_WORK], 1.0 / WORK_CYCLES);
    const double least_plain = LEAST_PLAIN_PART * probe_infos[operation].plain_cycles;
    const double mid = slowdown_within(cycles, least_plain, counted.mid, stretch.mid);
    /* Where the prices come to nearly the whole time, their upper end would leave no work at all. */
    const double likely_plain = fmin(plain / PLAIN_TIME_SPREAD, cycles / (1 + mid));
    return (Range){slowdown_within(cycles, least_plain, counted.low, stretch.low), mid,
                   slowdown_within(cycles, likely_plain, counted.high, stretch.high)};
}
