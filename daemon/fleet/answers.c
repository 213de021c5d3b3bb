#include "fleet/answers.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"

/* One host's share of a row. Sorting these and merging neighbours keeps the work at n log n. */
typedef struct Vote {
    Row row;
    const char *flaws;
    const FleetHost *host;
    size_t order;
} Vote;

typedef LIST(Vote) Votes;

static void vote(Votes *votes, const FleetHost *host, const char *flaws, Row row) {
    const size_t order = votes->count;

    *LIST_ADD(votes) = (Vote){row, flaws, host, order};
}

static int compare_identity(const Row *a, const Row *b) {
    const int orders[] = {(int)b->severity - (int)a->severity, (int)a->remedy - (int)b->remedy,
                          strcmp(a->subject, b->subject), strcmp(or_empty(a->detail), or_empty(b->detail)),
                          strcmp(or_empty(a->note), or_empty(b->note))};

    FOREACH_ROW (order, orders)
        if (*order != 0)
            return *order;
    return 0;
}

static int compare_votes(const void *left, const void *right) {
    const Vote *a = left, *b = right;
    const int order = compare_identity(&a->row, &b->row);

    return order != 0 ? order : (a->order > b->order) - (a->order < b->order);
}

static int compare_rows(const void *left, const void *right) {
    const Row *a = left, *b = right;

    if (a->severity != b->severity || (a->remedy == REMEDY_NONE) != (b->remedy == REMEDY_NONE) ||
        a->hosts.count == b->hosts.count)
        return compare_identity(a, b);
    return a->hosts.count > b->hosts.count ? -1 : 1;
}

static void rows_clear(Rows *rows) {
    FOREACH (row, rows) {
        strings_clear(&row->flaws);
        LIST_CLEAR(&row->hosts);
    }
    LIST_CLEAR(rows);
}

static Rows count_votes(Votes *votes) {
    const char *previous_flaws = NULL;
    Rows rows = {0};
    Row *row = NULL;

    LIST_SORT(votes, compare_votes);
    FOREACH (one, votes) {
        if (!row || compare_identity(row, &one->row) != 0) {
            row = LIST_ADD(&rows);
            *row = one->row;
            previous_flaws = NULL;
        }
        if (row->hosts.count == 0 || row->hosts.items[row->hosts.count - 1] != one->host)
            *LIST_ADD(&row->hosts) = one->host;
        if (one->flaws == previous_flaws)
            continue;
        AUTO_FREE char *names = string_copy(or_empty(previous_flaws = one->flaws));
        FOREACH_WORD (name, names, ", ")
            if (row->flaws.count < VULNERABILITY_LIMIT)
                strings_add_once(&row->flaws, name);
    }
    FOREACH (each, &rows)
        strings_sort(&each->flaws);
    LIST_CLEAR(votes);
    LIST_SORT(&rows, compare_rows);
    return rows;
}

static Rows alert_rows(const Fleet *fleet) {
    Votes votes = {0};

    FOREACH (host, &fleet->hosts)
        FOREACH (alert, &(*host)->alerts)
            vote(&votes, *host, alert->flaws, (Row){alert->cause, .severity = alert->severity});
    return count_votes(&votes);
}

static Rows next_boot_rows(const Fleet *fleet) {
    Votes votes = {0};

    FOREACH (host, &fleet->hosts)
        if ((*host)->next_boot_cause)
            vote(&votes, *host, NULL, (Row){(*host)->next_boot_cause, .severity = SEVERITY_WARNING});
    return count_votes(&votes);
}

static Rows todo_rows(const Fleet *fleet) {
    Votes votes = {0};

    FOREACH (host, &fleet->hosts)
        FOREACH (finding, &(*host)->findings)
            if (!finding->waived)
                vote(&votes, *host, finding->name,
                     (Row){finding->action, finding->kind == FINDING_MICROCODE ? (*host)->group->cpu : NULL,
                           .severity = finding->severity, .remedy = finding->remedy});
    return count_votes(&votes);
}

static Rows waiver_rows(const Fleet *fleet) {
    Votes votes = {0};

    FOREACH (host, &fleet->hosts)
        FOREACH (waiver, &(*host)->waivers)
            vote(&votes, *host, NULL, (Row){waiver->name, waiver->reason, waiver->until});
    return count_votes(&votes);
}

static bool is_weaker(const Group *group, const Group *than, const char *flaw) {
    const AssessedFlaw *own = assessment_reported(&group->assessment, flaw),
                       *other = assessment_reported(&than->assessment, flaw);
    const Circumstances circumstances = {true, than->assessment.snapshot.cpu.smt,
                                         group->assessment.snapshot.cpu.smt};

    if (!other || (own && streq(own->line, other->line)))
        return false;
    /* An older kernel that is silent about a flaw is no weaker than a newer one that leaves it open. */
    return (own || other->status.verdict != VERDICT_VULNERABLE) &&
           transition_kind(&other->status, own ? &own->status : NULL, &circumstances, NULL) == KIND_WEAKENED;
}

/* Weaker than the most common state; or wide open where any peer is not. One host that was hardened on
 * purpose thus does not put all the others on the list. */
static void find_weaker(Group *const *groups, size_t count, const Strings *flaws, Text *weak_in) {
    FOREACH (flaw, flaws) {
        const Group *best = groups[0];
        for (size_t i = 1; i < count; i++)
            if (is_weaker(best, groups[i], *flaw))
                best = groups[i];
        for (size_t i = 0; i < count; i++) {
            const Exposure exposure = group_exposure(groups[i], *flaw);
            const bool stands_out = (exposure != EXPOSURE_PARTLY_OPEN && exposure != EXPOSURE_SAFE) ||
                                    best->hosts.count >= groups[i]->hosts.count;
            if (is_weaker(groups[i], groups[0], *flaw) || (stands_out && is_weaker(groups[i], best, *flaw)))
                text_add(&weak_in[i], "%s ", *flaw);
        }
    }
}

static Rows weaker_rows(Fleet *fleet) {
    AUTO_FREE Text *weak_in = allocated(calloc(fleet->groups.count + 1, sizeof(Text)));
    AUTO_STRINGS Strings names = {0};
    Group *const *groups = fleet->groups.items;
    Votes votes = {0};

    fleet_flaws(fleet, &names);
    for (size_t first = 0, end = 0; first < fleet->groups.count; first = end) {
        while (end < fleet->groups.count && groups[end]->cpu_key == groups[first]->cpu_key)
            end++;
        /* Hosts whose CPU is not known have no peers. */
        if (end - first > 1 && groups[first]->assessment.snapshot.cpu.signature.vendor[0])
            find_weaker(groups + first, end - first, &names, weak_in + first);
    }
    for (size_t i = 0; i < fleet->groups.count; i++) {
        const char *flaws = weak_in[i].data ? fleet_share(fleet, weak_in[i].data) : NULL;
        text_clear(&weak_in[i]);
        FOREACH (host, &groups[i]->hosts)
            if (flaws)
                vote(&votes, *host, flaws,
                     (Row){groups[i]->cpu, groups[i]->assessment.snapshot.host.kernel, flaws,
                           MAX(host_severity(*host), SEVERITY_WARNING)});
    }
    return count_votes(&votes);
}

static int compare_costs(const void *left, const void *right) {
    const CostRow *a = left, *b = right;
    const double a_mid = fmax(a->slowdown.mid, -1), b_mid = fmax(b->slowdown.mid, -1);

    return a_mid != b_mid ? (a_mid < b_mid) - (a_mid > b_mid) : strcmp(a->cpu, b->cpu);
}

/* A row for each CPU and kind of evidence, so that no estimate borrows another's standing. */
static void add_costs(const Fleet *fleet, Answers *answers) {
    Votes votes = {0};

    FOREACH (host, &fleet->hosts)
        vote(&votes, *host, NULL,
             (Row){(*host)->group->cpu_key, evidence_names[(*host)->desktop.evidence],
                   (*host)->desktop.slowdown.high == 0 ? "off" : NULL});

    Rows rows = count_votes(&votes);
    FOREACH (row, &rows) {
        const size_t count = row->hosts.count;
        AUTO_FREE double *values = allocated(calloc(3 * count, sizeof(double)));
        CostRow *cost = LIST_ADD(&answers->costs);
        for (size_t i = 0; i < count; i++) {
            const FleetHost *host = row->hosts.items[i];
            values[i] = host->desktop.slowdown.low;
            values[count + i] = host->desktop.slowdown.mid;
            values[2 * count + i] = host->desktop.slowdown.high;
            cost->is_lower_bound |= host->cost_is_lower_bound;
        }
        *cost = (CostRow){
            row->subject,
            count,
            {median(values, count), median(values + count, count), median(values + 2 * count, count)},
            row->hosts.items[0]->desktop.evidence,
            cost->is_lower_bound};
    }
    rows_clear(&rows);
    LIST_SORT(&answers->costs, compare_costs);
}

bool host_is_silent(const FleetHost *host, const Answers *answers) {
    return answers->now_s - host->time_us / USEC_PER_S > answers->silent_after_s;
}

static int compare_by_time(const void *left, const void *right) {
    const FleetHost *a = *(const FleetHost *const *)left, *b = *(const FleetHost *const *)right;

    return a->time_us != b->time_us ? (a->time_us > b->time_us) - (a->time_us < b->time_us)
                                    : strverscmp(a->name, b->name);
}

void answers_make(Fleet *fleet, int64_t now_s, int64_t silent_after_s, Answers *ret) {
    *ret = (Answers){alert_rows(fleet),
                     next_boot_rows(fleet),
                     todo_rows(fleet),
                     weaker_rows(fleet),
                     waiver_rows(fleet),
                     .now_s = now_s,
                     .silent_after_s = silent_after_s};
    add_costs(fleet, ret);
    FOREACH (host, &fleet->hosts) {
        ret->tally[host_severity(*host)]++;
        if (host_is_silent(*host, ret))
            *LIST_ADD(&ret->silent) = *host;
    }
    LIST_SORT(&ret->silent, compare_by_time);
}

void answers_clear(Answers *answers) {
    Rows *const lists[] = {&answers->alerts, &answers->next_boot, &answers->todo, &answers->weaker,
                           &answers->waivers};

    FOREACH_ROW (rows, lists)
        rows_clear(*rows);
    LIST_CLEAR(&answers->costs);
    LIST_CLEAR(&answers->silent);
}

Exposure group_exposure(const Group *group, const char *query) {
    static const Exposure by_verdict[VERDICT_COUNT] = {
        [VERDICT_NOT_AFFECTED] = EXPOSURE_SAFE,   [VERDICT_MITIGATED] = EXPOSURE_SAFE,
        [VERDICT_PARTIAL] = EXPOSURE_PARTLY_OPEN, [VERDICT_VULNERABLE] = EXPOSURE_OPEN,
        [VERDICT_UNKNOWN] = EXPOSURE_UNKNOWN,
    };
    const Topic topic = assessment_find(&group->assessment, query);
    const Standing standing = assessment_standing(&group->assessment, topic.flaw, topic.part);

    if (standing.reported || standing.verdict == VERDICT_NOT_AFFECTED)
        return by_verdict[standing.verdict];
    if (topic.flaw && topic.flaw->info && !topic.flaw->info->has_file)
        return EXPOSURE_UNKNOWN;
    return standing.affected == TRISTATE_YES ? EXPOSURE_LIKELY_UNREPORTED : EXPOSURE_UNREPORTED;
}

void fleet_flaws(const Fleet *fleet, Strings *ret) {
    FOREACH (group, &fleet->groups)
        FOREACH (flaw, &(*group)->assessment.flaws)
            if (ret->count < VULNERABILITY_LIMIT &&
                (flaw_is_reported(flaw) ? flaw->verdict != VERDICT_NOT_AFFECTED
                                        : flaw->affected == TRISTATE_YES))
                strings_add_once(ret, flaw->name);
    strings_sort(ret);
}
