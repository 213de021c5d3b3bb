#include "fleet/answers.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "fleet/rows.h"

static void costs_clear(Costs *costs) {
    FOREACH (row, &costs->estimates)
        LIST_CLEAR(&row->hosts);
    FOREACH (row, &costs->losses)
        LIST_CLEAR(&row->hosts);
    LIST_CLEAR(&costs->estimates);
    LIST_CLEAR(&costs->losses);
    LIST_CLEAR(&costs->total.hosts);
}

static Range median_slowdown(const HostList *hosts) {
    const size_t count = hosts->count;
    AUTO_FREE double *lows = allocated(calloc(3 * count, sizeof(double)));
    double *mids = lows + count, *highs = mids + count;

    for (size_t i = 0; i < count; i++) {
        lows[i] = hosts->items[i]->desktop.slowdown.low;
        mids[i] = hosts->items[i]->desktop.slowdown.mid;
        highs[i] = hosts->items[i]->desktop.slowdown.high;
    }
    return (Range){median(lows, count), median(mids, count), median(highs, count)};
}

static CostRow make_estimate(Pool *pool, HostList hosts) {
    const FleetHost *first = hosts.items[0];
    CostRow row = {first->profile, .mechanisms = first->mechanisms, .hosts = hosts,
                   .figure = {.slowdown = median_slowdown(&hosts), .evidence = first->desktop.evidence}};

    FOREACH (host, &hosts) {
        row.figure.open_ended |= (*host)->desktop.open_ended;
        if (!names_contain(row.kernels, (*host)->profile->kernel))
            row.kernels = pool_names_union(pool, row.kernels, pool_one_name(pool, (*host)->profile->kernel));
    }
    return row;
}

static void add_missing(Strings *missing, const Names *these, const Names *from) {
    FOREACH_NAME (name, these)
        if (!names_contain(from, *name))
            strings_add_once(missing, *name);
}

static void find_differences(Pool *pool, const Costs *costs, CostRow *row) {
    AUTO_STRINGS Strings extra = {0}, lacking = {0};

    FOREACH (other, &costs->estimates) {
        if (other == row || other->model->model != row->model->model)
            continue;
        row->has_siblings = true;
        /* Beside a row with nothing running, every mechanism would be a difference. */
        if (names_count(other->mechanisms) > 0 && names_count(row->mechanisms) > 0) {
            add_missing(&extra, row->mechanisms, other->mechanisms);
            add_missing(&lacking, other->mechanisms, row->mechanisms);
        }
    }
    row->extra_mechanisms = pool_names(pool, &extra);
    row->lacking_mechanisms = pool_names(pool, &lacking);
}

static int compare_estimates(const void *left, const void *right) {
    const CostRow *a = left, *b = right;

    /* fmax() puts those that are not known last. */
    return FIRST_DIFFERENCE(COMPARE(fmax(b->figure.slowdown.mid, -1), fmax(a->figure.slowdown.mid, -1)),
                            strcmp(a->model->model, b->model->model),
                            COMPARE(a->hosts.items[0]->number, b->hosts.items[0]->number));
}

static void add_loss(LossRow *row, const FleetHost *host) {
    row->loss.lost_s.low += host->loss.lost_s.low;
    row->loss.lost_s.mid += host->loss.lost_s.mid;
    row->loss.lost_s.high += host->loss.lost_s.high;
    row->loss.open_ended |= host->loss.open_ended;
    row->loss.busy_s += host->loss.busy_s;
    host_list_add(&row->hosts, host);
}

static int compare_losses(const void *left, const void *right) {
    const LossRow *a = left, *b = right;

    return FIRST_DIFFERENCE(COMPARE(b->loss.lost_s.mid, a->loss.lost_s.mid),
                            strcmp(a->model->model, b->model->model));
}

static void costs_make(Fleet *fleet, Costs *ret) {
    CLEANUP(rows_clear) Rows estimated = {0}, observed = {0};

    FOREACH (each, &fleet->hosts) {
        const FleetHost *host = *each;
        rows_add(
            &estimated, host,
            (Row){host->profile->model, evidence_names[host->desktop.evidence], .names = host->mechanisms});
        if (!isnan(host->loss.busy_s) && !host->is_silent) {
            rows_add(&observed, host, (Row){host->profile->model});
            add_loss(&ret->total, host);
        }
    }
    FOREACH (row, &estimated)
        *LIST_ADD(&ret->estimates) = make_estimate(&fleet->pool, TAKE((*row)->hosts));
    FOREACH (row, &ret->estimates)
        find_differences(&fleet->pool, ret, row);
    LIST_SORT(&ret->estimates, compare_estimates);

    FOREACH (row, &observed) {
        LossRow *loss = LIST_ADD(&ret->losses);
        loss->model = (*row)->hosts.items[0]->profile;
        FOREACH (host, &(*row)->hosts)
            add_loss(loss, *host);
    }
    LIST_SORT(&ret->losses, compare_losses);
}

#define EVENTS_BY_DEFAULT_S (30 * DAY_S)
#define TIES_COMPARED 8 /* keeps the work from growing with the square of a model's groups */

static void add_updates(Answers *answers, Pool *pool, const FleetHost *host) {
    FOREACH (each, &host->problems) {
        const Problem *problem = *each;
        if (problem->kind != PROBLEM_ALERT && problem->kind != PROBLEM_NEXT_BOOT)
            continue;

        Row *row = rows_add(problem->kind == PROBLEM_ALERT ? &answers->alerts : &answers->next_boot, host,
                            (Row){problem->update, .severity = problem->severity});
        row->flaws = pool_names_union(pool, row->flaws, problem->flaws);
    }
}

static bool has_finding_for(const FleetHost *host, const char *flaw) {
    FOREACH (problem, &host->problems)
        if ((*problem)->kind == PROBLEM_FINDING && names_contain((*problem)->flaws, flaw))
            return true;
    return false;
}

/* A finding's action is the more exact one, so an alert needs its own only for what no finding covers. */
static bool needs_action(const FleetHost *host, const Problem *problem) {
    if (problem->kind != PROBLEM_ALERT)
        return problem->kind != PROBLEM_WAIVED_FINDING;
    FOREACH_NAME (flaw, problem->flaws)
        if (!has_finding_for(host, *flaw))
            return true;
    return names_count(problem->flaws) == 0;
}

static bool is_same_task(const Problem *a, const Problem *b) {
    return a->action == b->action && a->severity == b->severity && a->remedy == b->remedy &&
           a->is_for_cpu_model == b->is_for_cpu_model && a->kind == b->kind;
}

/* The flaws are part of a row's identity: pooled, they would set a host beside a flaw that it does not have,
 * or that needs another fix there. */
static void add_tasks(Answers *answers, Pool *pool, const FleetHost *host) {
    FOREACH (problem, &host->problems) {
        AUTO_STRINGS Strings flaws = {0};
        bool is_done = !needs_action(host, *problem);

        for (const Problem **earlier = host->problems.items; earlier < problem && !is_done; earlier++)
            is_done = is_same_task(*earlier, *problem) && needs_action(host, *earlier);
        if (is_done)
            continue;
        FOREACH (other, &host->problems)
            FOREACH_NAME (flaw, (*other)->flaws)
                if (is_same_task(*other, *problem))
                    strings_add(&flaws, *flaw);

        const Names *names = pool_names(pool, &flaws);
        rows_add(&answers->todo, host,
                 (Row){(*problem)->action, (*problem)->is_for_cpu_model ? host->profile->cpu : NULL,
                       .names = names, .severity = (*problem)->severity, .remedy = (*problem)->remedy,
                       .flaws = names});
    }
}

static bool is_wide_open(Exposure exposure) {
    return exposure != EXPOSURE_PARTIAL && !exposure_is_safe(exposure);
}

static bool has_protection(Exposure exposure) {
    return exposure == EXPOSURE_PARTIAL || exposure == EXPOSURE_MITIGATED;
}

/* An older kernel that is silent about a flaw is no weaker than a newer one that leaves it open. */
static void add_weaker_flaws(Fleet *fleet, const Group *group, const Group *than, bool only_wide_open,
                             Strings *flaws) {
    const ChangedFlaws changed = profile_compare(&fleet->pool, than->profile, group->profile);

    for (size_t i = 0; i < fleet->profiles.topics.count; i++)
        if (names_contain(changed.flaws[KIND_WEAKENED], fleet->profiles.topics.items[i].name) &&
            (group->profile->readings[i].has_file || than->exposures[i] != EXPOSURE_VULNERABLE) &&
            (!only_wide_open || is_wide_open(group->exposures[i])))
            strings_add_once(flaws, fleet->profiles.topics.items[i].name);
}

/* Weaker than the most common state, which is the first; or wide open where any peer is protected. One host
 * that was hardened on purpose thus does not put all the others on the list. */
static const Names *find_weaker_flaws(Fleet *fleet, const Group *group, const Group *peers,
                                      size_t peer_count) {
    AUTO_STRINGS Strings flaws = {0};

    /* Of states that are equally common, none is the exception. */
    for (size_t i = 0; i < MIN(peer_count, TIES_COMPARED) && peers[i].hosts.count == peers->hosts.count; i++)
        if (&peers[i] != group && (i == 0 || group->hosts.count == peers->hosts.count))
            add_weaker_flaws(fleet, group, &peers[i], false, &flaws);
    for (size_t i = 0; i < fleet->profiles.topics.count; i++) {
        const FleetTopic *topic = &fleet->profiles.topics.items[i];
        const Group *peer = peers;
        if (!topic->is_column || !is_wide_open(group->exposures[i]) || strings_contain(&flaws, topic->name))
            continue;
        while (peer < peers + peer_count && !has_protection(peer->exposures[i]))
            peer++;
        if (peer < peers + peer_count)
            add_weaker_flaws(fleet, group, peer, true, &flaws);
    }
    return pool_names(&fleet->pool, &flaws);
}

/* A guest's revision is whatever its hypervisor shows. */
static bool has_own_microcode(const Profile *profile) {
    return profile_cpu(profile)->microcode >= 0 && !profile_cpu(profile)->hypervisor;
}

/* Hosts on one revision get separate rows if they need different things. */
static void add_microcode_row(Answers *answers, Pool *pool, const FleetHost *host, const Profile *newest) {
    const Names *needs = pool_names_union(pool, pool_one_name(pool, host->microcode_state),
                                          pool_one_name(pool, host->microcode_action));

    rows_add(&answers->microcode, host,
             (Row){host->profile->model, host->profile->microcode, newest->microcode, needs});
}

/* Takes the groups of one CPU model. */
static void compare_peers(Fleet *fleet, const Group *peers, size_t count, Answers *answers) {
    const Profile *newest = NULL;

    for (const Group *group = peers; group < peers + count; group++)
        FOREACH (host, &group->hosts)
            if (has_own_microcode((*host)->profile) &&
                (!newest || profile_cpu((*host)->profile)->microcode > profile_cpu(newest)->microcode))
                newest = (*host)->profile;
    for (const Group *group = peers; group < peers + count; group++) {
        const Names *flaws = find_weaker_flaws(fleet, group, peers, count);
        FOREACH (host, &group->hosts) {
            const Profile *profile = (*host)->profile;
            if (flaws->count > 0)
                rows_add(&answers->weaker, *host,
                         (Row){profile->cpu, profile->kernel, .names = flaws, .flaws = flaws,
                               .severity = MAX(host_severity(*host), SEVERITY_WARNING)});
            if (newest && has_own_microcode(profile) &&
                profile_cpu(profile)->microcode < profile_cpu(newest)->microcode)
                add_microcode_row(answers, &fleet->pool, *host, newest);
        }
    }
}

static int compare_by_time(const void *left, const void *right) {
    const FleetHost *a = *(const FleetHost *const *)left, *b = *(const FleetHost *const *)right;

    return FIRST_DIFFERENCE(COMPARE(a->latest.time_us, b->latest.time_us), COMPARE(a->number, b->number));
}

void answers_make(Fleet *fleet, const Questions *questions, Answers *ret) {
    Rows *const lists[] = {&ret->alerts, &ret->next_boot, &ret->todo,
                           &ret->weaker, &ret->microcode, &ret->waivers};

    *ret = (Answers){fleet, *questions};
    if (!questions->has_since)
        ret->asked.since_s = questions->now_s - EVENTS_BY_DEFAULT_S;
    fleet_settle(fleet, questions->now_s - questions->silent_after_s);
    FOREACH (host, &fleet->hosts) {
        host_list_add(&ret->by_state[host_state(*host)], *host);
        if ((*host)->is_silent)
            host_list_add(&ret->silent, *host);
        add_updates(ret, &fleet->pool, *host);
        add_tasks(ret, &fleet->pool, *host);
        FOREACH (waiver, &(*host)->waivers)
            rows_add(&ret->waivers, *host, (Row){(*waiver)->name, (*waiver)->reason, (*waiver)->until});
    }
    /* Hosts whose CPU is not known have no peers. */
    FOREACH (peers, &fleet->models)
        if (peers->count > 1 && peers->items->profile->signature[0])
            compare_peers(fleet, peers->items, peers->count, ret);
    FOREACH_ROW (rows, lists)
        rows_sort(*rows);
    LIST_SORT(&ret->silent, compare_by_time);
    rollouts_make(fleet, questions->now_s, &ret->rollouts);
    costs_make(fleet, &ret->costs);
    if (questions->expected)
        inventory_find_missing(questions->expected, fleet, &ret->missing);
    FOREACH (event, &fleet->events)
        if (event->time_us / USEC_PER_S >= ret->asked.since_s)
            *LIST_ADD(&ret->events) = event;
}

void answers_clear(Answers *answers) {
    Rows *const lists[] = {&answers->alerts, &answers->next_boot, &answers->todo,
                           &answers->weaker, &answers->microcode, &answers->waivers};

    FOREACH_ROW (rows, lists)
        rows_clear(*rows);
    FOREACH_ROW (hosts, answers->by_state)
        LIST_CLEAR(hosts);
    LIST_CLEAR(&answers->silent);
    LIST_CLEAR(&answers->events);
    strings_clear(&answers->missing);
    rollouts_clear(&answers->rollouts);
    costs_clear(&answers->costs);
}

bool flaw_answer_make(const Fleet *fleet, const char *query, FlawAnswer *ret) {
    const int index = profiles_find_topic(&fleet->profiles, query);

    if (index < 0)
        return false;
    *ret = (FlawAnswer){&fleet->profiles.topics.items[index], (size_t)index};
    FOREACH (host, &fleet->hosts)
        host_list_add(&ret->hosts[(*host)->profile->readings[index].exposure], *host);
    return true;
}

void flaw_answer_clear(FlawAnswer *answer) {
    FOREACH_ROW (hosts, answer->hosts)
        LIST_CLEAR(hosts);
}

void answers_keep_events_of(Answers *answers, const FleetTopic *topic) {
    size_t kept = 0;

    FOREACH (event, &answers->events)
        if (names_contain((*event)->flaws, topic->flaw))
            answers->events.items[kept++] = *event;
    answers->events.count = kept;
}
