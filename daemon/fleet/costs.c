#include "fleet/costs.h"

#include <math.h>

#include "fleet/rows.h"

void costs_clear(Costs *costs) {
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
    FOREACH_NAME(name, these)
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

void costs_make(Fleet *fleet, Costs *ret) {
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
