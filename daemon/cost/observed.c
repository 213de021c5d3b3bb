#include "cost/observed.h"

#include <sys/param.h>

#include "base/clock.h"

#define TELLING_SPAN_S HOUR_S
#define TELLING_BUSY_S (10.0 * MINUTE_S)
/* Of one CPU. Below it, what runs is mostly timers and housekeeping, which is nearly all in the kernel. */
#define IDLE_PART 0.02
/* Exits from guests have prices of their own, and no counter that any user may read. */
#define NOTABLE_GUEST_PART 0.1
#define UNIT_LIMIT 10
#define LEAST_UNIT_LOSS_S 0.001

void observed_clear(Observed *observed) {
    LIST_CLEAR(&observed->days);
    *observed = (Observed){0};
}

static double running_s(const Period *period) {
    return period->running_s > 0 ? period->running_s : (double)(period->end_s - period->start_s);
}

static void period_add(Period *sum, const Period *more) {
    sum->running_s = running_s(sum) + running_s(more);
    sum->start_s = sum->start_s == 0 ? more->start_s : MIN(sum->start_s, more->start_s);
    sum->end_s = MAX(sum->end_s, more->end_s);
    sum->busy_s += more->busy_s;
    sum->system_s += more->system_s;
    sum->lost_s = range_sum(sum->lost_s, more->lost_s);
    sum->work =
        (Work){sum->work.entries + more->work.entries, sum->work.syscalls + more->work.syscalls,
               sum->work.switches + more->work.switches, sum->work.kernel_cycles + more->work.kernel_cycles,
               sum->work.user_cycles + more->work.user_cycles};
    sum->open_ended |= more->open_ended;
    sum->has_guests |= more->has_guests;
}

static bool protects_from_guests(const Estimate *estimate) {
    return mechanisms_in_role(estimate->prices.active, ROLE_GUESTS) != 0;
}

/* 0 if the counters do not tell. */
static double awake_between(const Counters *from, const Counters *to) {
    const double awake_s = to->cpu_count > 0 ? (to->awake_s - from->awake_s) / (double)to->cpu_count : 0;

    return awake_s > 0 ? fmin(awake_s, fmax((double)(to->time_s - from->time_s), 0)) : 0;
}

static Period price_interval(const Counters *from, const Counters *to, const Estimate *estimate) {
    const double busy_s = to->busy_s - from->busy_s, system_s = fmin(to->system_s - from->system_s, busy_s);
    const bool has_guests =
        to->guest_s - from->guest_s > NOTABLE_GUEST_PART * busy_s && protects_from_guests(estimate);
    const UsageCost cost =
        usage_cost(estimate, &(Usage){.switches = fmax(to->switches - from->switches, 0),
                                      .faults = to->faults >= from->faults ? to->faults - from->faults : NAN,
                                      .system_s = system_s,
                                      .user_s = busy_s - system_s});

    return (Period){MIN(from->time_s, to->time_s),
                    to->time_s,
                    busy_s,
                    system_s,
                    cost.lost_s,
                    cost.work,
                    usage_unpriced(estimate) || has_guests,
                    has_guests,
                    awake_between(from, to)};
}

static void forget_old_days(Observed *observed, int64_t now_s) {
    while (observed->days.count > OBSERVED_DAYS ||
           (observed->days.count > 0 && observed->days.items[0].end_s < now_s - OBSERVED_DAYS * DAY_S))
        LIST_REMOVE(&observed->days, 0);
}

bool observed_add(Observed *observed, const Counters *counters, const Estimate *estimate) {
    const bool is_first = !observed->has_sample,
               is_new_boot = !streq(observed->last.boot_id, counters->boot_id);
    /* A new boot has counted from zero. */
    Counters from = is_new_boot ? (Counters){.time_s = observed->last.time_s} : observed->last;

    /* The time of the boot moves with the clock, so this also holds when that has been set forward. */
    from.time_s = MAX(from.time_s, counters->booted_s);
    observed->has_sample = true;
    observed->last = *counters;
    /* Counters that went back, as after a restore, tell nothing of the time between. */
    if (is_first || counters->busy_s < from.busy_s || counters->system_s < from.system_s)
        return true;
    if (estimate->no_basis || counters->busy_s == from.busy_s)
        return is_new_boot;

    const Period interval = price_interval(&from, counters, estimate);
    const size_t count = observed->days.count;
    const bool begins_day =
        count == 0 || llabs(counters->time_s - observed->days.items[count - 1].start_s) > DAY_S;
    period_add(begins_day ? LIST_ADD(&observed->days) : &observed->days.items[count - 1], &interval);
    forget_old_days(observed, counters->time_s);
    return is_new_boot || begins_day;
}

Period observed_total(const Observed *observed) {
    Period sum = {0};

    FOREACH (day, &observed->days)
        period_add(&sum, day);
    return sum;
}

int64_t observed_day_start_s(const Observed *observed) {
    return observed->days.count > 0 ? observed->days.items[observed->days.count - 1].start_s : 0;
}

Period observed_lately(const Observed *observed) {
    const size_t count = observed->days.count;
    Period sum = count > 0 ? observed->days.items[count - 1] : (Period){0};

    /* The day before lies ahead if the clock has been set back. */
    if (count > 1 && sum.end_s - sum.start_s < DAY_S / 2 &&
        observed->days.items[count - 2].start_s < sum.start_s)
        period_add(&sum, &observed->days.items[count - 2]);
    return sum;
}

bool period_is_telling(const Period *period) {
    return period->busy_s >= TELLING_BUSY_S ||
           (period->busy_s > 0 && period->end_s - period->start_s >= TELLING_SPAN_S);
}

bool period_is_idle(const Period *period) {
    return period->busy_s < fmax(IDLE_PART * running_s(period), MINUTE_S);
}

Period period_repriced(const Period *period, const Estimate *estimate) {
    Period other = *period;

    other.lost_s = work_lost_s(estimate, &period->work);
    other.busy_s += other.lost_s.mid - period->lost_s.mid;
    other.system_s = fmax(other.system_s + other.lost_s.mid - period->lost_s.mid, 0);
    other.lost_s.high = fmin(other.lost_s.high, other.busy_s);
    other.has_guests = period->has_guests && protects_from_guests(estimate);
    other.open_ended = usage_unpriced(estimate) || other.has_guests;
    return other;
}

typedef struct Field {
    const char *key;
    size_t offset;
    int decimals;
} Field;

static const Field period_fields[] = {
    {"busy_s", offsetof(Period, busy_s), 2},
    {"system_s", offsetof(Period, system_s), 2},
    {"lost_s", offsetof(Period, lost_s.mid), 4},
    {"low_s", offsetof(Period, lost_s.low), 4},
    {"high_s", offsetof(Period, lost_s.high), 4},
    {"entries", offsetof(Period, work.entries)},
    {"syscalls", offsetof(Period, work.syscalls)},
    {"switches", offsetof(Period, work.switches)},
    {"kernel_cycles", offsetof(Period, work.kernel_cycles)},
    {"user_cycles", offsetof(Period, work.user_cycles)},
};

static const Field counter_fields[] = {
    {"busy_s", offsetof(Counters, busy_s), 2},   {"system_s", offsetof(Counters, system_s), 2},
    {"guest_s", offsetof(Counters, guest_s), 2}, {"switches", offsetof(Counters, switches)},
    {"faults", offsetof(Counters, faults)},      {"awake_s", offsetof(Counters, awake_s), 2},
};

static void fields_to_json(const void *record, const Field *fields, size_t count, Json *object) {
    for (const Field *field = fields; field < fields + count; field++)
        json_put_number(object, field->key, *(const double *)((const char *)record + field->offset),
                        field->decimals);
}

/* A figure that makes no sense becomes NaN. Returns how many did. */
static size_t fields_from_json(Json *object, const Field *fields, size_t count, void *record) {
    size_t missing = 0;

    for (const Field *field = fields; field < fields + count; field++) {
        const double value = json_get_number(object, field->key);
        const bool is_sound = value >= 0 && value < 1e24;
        *(double *)((char *)record + field->offset) = is_sound ? value : NAN;
        missing += !is_sound;
    }
    return missing;
}

void observed_to_json(const Observed *observed, Json *object) {
    if (!observed->has_sample)
        return;

    Json *json = json_put_object(object, "observed"), *last = json_put_object(json, "last"),
         *days = json_put_array(json, "days");
    json_put_time(last, "time", observed->last.time_s);
    json_put_string(last, "boot_id", observed->last.boot_id);
    fields_to_json(&observed->last, counter_fields, ELEMENTS(counter_fields), last);
    FOREACH (day, &observed->days) {
        Json *entry = json_append_object(days);
        json_put_time(entry, "start", day->start_s);
        json_put_time(entry, "end", day->end_s);
        fields_to_json(day, period_fields, ELEMENTS(period_fields), entry);
        json_put_bool(entry, "open_ended", day->open_ended);
        json_put_bool(entry, "has_guests", day->has_guests);
        json_put_number(entry, "running_s", running_s(day), 0);
    }
}

/* As with probe rounds, what makes no sense is dropped and is no reason to distrust the file. */
void observed_from_json(Json *object, Observed *ret) {
    Json *json = json_get(object, "observed"), *last = json_get(json, "last");

    fields_from_json(last, counter_fields, ELEMENTS(counter_fields), &ret->last);
    ret->last.time_s = json_get_time(last, "time");
    STRING_SET(ret->last.boot_id, json_get_string(last, "boot_id"));
    ret->has_sample = ret->last.time_s > 0 && !isnan(ret->last.busy_s + ret->last.system_s);
    JSON_FOREACH (entry, json_get(json, "days")) {
        Period day = {json_get_time(entry, "start"), json_get_time(entry, "end"),
                      .open_ended = json_get_bool(entry, "open_ended"),
                      .has_guests = json_get_bool(entry, "has_guests"),
                      .running_s = json_get_number(entry, "running_s")};
        if (fields_from_json(entry, period_fields, ELEMENTS(period_fields), &day) == 0 && day.start_s > 0 &&
            day.end_s >= day.start_s && ret->days.count < OBSERVED_DAYS)
            *LIST_ADD(&ret->days) = day;
    }
}

static int dearest_first(const void *left, const void *right) {
    const UnitCost *a = left, *b = right;

    return a->lost_s.mid != b->lost_s.mid ? (a->lost_s.mid < b->lost_s.mid ? 1 : -1)
                                          : strcmp(a->unit->name, b->unit->name);
}

void units_that_paid(const UnitUses *units, const Estimate *estimate, const Estimate *other, UnitCosts *ret) {
    FOREACH (unit, units) {
        const Usage usage = {.faults = NAN, .system_s = unit->system_s, .user_s = unit->user_s};
        const UsageCost cost = usage_cost(estimate, &usage);
        const Range lost_s = other ? work_lost_s(other, &cost.work) : cost.lost_s;
        if (lost_s.mid >= LEAST_UNIT_LOSS_S)
            *LIST_ADD(ret) = (UnitCost){unit, lost_s};
    }
    LIST_SORT(ret, dearest_first);
    ret->count = MIN(ret->count, UNIT_LIMIT);
}
