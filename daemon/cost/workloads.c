#include "cost/workloads.h"

const char *const evidence_names[EVIDENCE_COUNT] = {
    [EVIDENCE_UNKNOWN] = "unknown",
    [EVIDENCE_MODELLED] = "modelled",
    [EVIDENCE_CALIBRATED] = "calibrated",
    [EVIDENCE_PUBLISHED] = "published",
};

#define PUBLISHED_COVERAGE 0.75
#define FOUR_IN_FIVE 1.28 /* standard deviations */
/* Another board, disk and day move even a measured figure. */
#define PUBLISHED_MARGIN(slowdown) (0.01 + 0.15 * fabs(slowdown))
/* SMT's cost rests on one machine, and depends on how many cores the work can fill. */
#define SMT_MARGIN(slowdown) (0.05 + fabs(slowdown))

#define FOREACH_IN_BASKET(test, workloads, workload) \
    FOREACH (test, &(workloads)->model->tests)       \
        if ((workload) == WORKLOAD_DESKTOP ? (test)->in_desktop : (test)->class == (workload))

Evidence evidence_of_part(double local, double whole) {
    return local > whole / 2 ? EVIDENCE_CALIBRATED : EVIDENCE_MODELLED;
}

void workloads_clear(Workloads *workloads) {
    free(workloads->anchors);
}

void workloads_prepare(const Model *model, const Prices *prices, MechanismSet charged, Workloads *ret) {
    *ret = (Workloads){model, prices, charged,
                       .anchors = allocated(calloc(model->tests.count + 1, sizeof(Anchor)))};
    loads_of(prices, charged & prices->local, &ret->loads);
    ret->local = ret->loads.mid;
    loads_of(prices, charged, &ret->loads);
}

bool run_has_mechanisms(const BaselineRun *run, MechanismSet set) {
    return mechanisms_comparable(run->mechanisms) == mechanisms_comparable(set);
}

static Anchor *anchor_of(const Workloads *workloads, const ModelTest *test) {
    return &workloads->anchors[test - workloads->model->tests.items];
}

static double kernel_load(const Load *load, Workload class) {
    return load->of[class].of[FEATURE_CROSSING] + load->of[class].of[FEATURE_STRETCH];
}

void workloads_anchor(Workloads *workloads, const Baselines *baselines, const Lesson *lesson) {
    const BaselineRun *run = lesson->run;
    const bool matches = run_has_mechanisms(run, workloads->charged);
    Prices prices;
    Loads loads;

    run_prices(baselines, lesson->baseline, run, &prices);
    loads_of(&prices, run->mechanisms, &loads);
    FOREACH (result, &run->results) {
        const ModelTest *test = model_find(workloads->model, result->test);
        const double load = kernel_load(&loads.mid, test->class);
        Anchor *anchor = anchor_of(workloads, test);
        if (matches) {
            anchor->matching_sum += result->slowdown;
            anchor->matching_count++;
        }
        if (!(run->mechanisms & MECHANISM_BIT(MECHANISM_SMT_OFF)) && !prices.unpriced && load > 0) {
            anchor->residual_sum += result->slowdown - model_slowdown(test, &loads.mid);
            anchor->load_sum += load;
            anchor->count++;
        }
    }
}

static bool charges_smt(const Workloads *workloads) {
    return workloads->charged & MECHANISM_BIT(MECHANISM_SMT_OFF);
}

/* A measured value stands for the state in which it was measured. In another, what the model then missed
 * is added, and scaled down if the load has fallen. */
static double test_slowdown(const Workloads *workloads, const ModelTest *test, const Load *load) {
    const Anchor *anchor = anchor_of(workloads, test);
    double slowdown = model_slowdown(test, load);

    if (anchor->matching_count > 0)
        return anchor->matching_sum / anchor->matching_count;
    if (anchor->count > 0)
        slowdown += anchor->residual_sum / anchor->count *
                    fmin(1, kernel_load(load, test->class) * anchor->count / anchor->load_sum);
    return (1 + fmax(slowdown, 0)) * (charges_smt(workloads) ? model_smt_factor(workloads->model, test) : 1) -
           1;
}

double workloads_test_slowdown(const Workloads *workloads, const char *test) {
    return test_slowdown(workloads, model_find(workloads->model, test), &workloads->loads.mid);
}

static double basket_slowdown(const Workloads *workloads, Workload workload, const Load *load) {
    double sum = 0, count = 0;

    FOREACH_IN_BASKET (test, workloads, workload) {
        sum += log1p(test_slowdown(workloads, test, load));
        count++;
    }
    return count > 0 ? expm1(sum / count) : NAN;
}

/* Plain sums, which add up over mechanisms as a geometric mean does not. */
static double basket_weight(const Workloads *workloads, Workload workload, const Load *load) {
    double sum = 0;

    FOREACH_IN_BASKET (test, workloads, workload)
        sum += model_slowdown(test, load);
    return sum;
}

static bool is_published(const Workloads *workloads, Workload workload) {
    double measured = 0, count = 0;

    FOREACH_IN_BASKET (test, workloads, workload) {
        measured += anchor_of(workloads, test)->matching_count > 0;
        count++;
    }
    return measured >= PUBLISHED_COVERAGE * count;
}

/* How far from the figure four in five of the tests on one side lie, from their root mean square. */
static double scatter(const Workloads *workloads, Workload workload, double mid, bool above) {
    double sum = 0, count = 0;

    FOREACH_IN_BASKET (test, workloads, workload) {
        const double distance = test_slowdown(workloads, test, &workloads->loads.mid) - mid;
        if ((distance > 0) == above) {
            sum += distance * distance;
            count++;
        }
    }
    return count > 0 ? FOUR_IN_FIVE * sqrt(sum / count) : 0;
}

Range workloads_smt_off(const Workloads *workloads, Workload workload) {
    double sum = 0, count = 0;

    FOREACH_IN_BASKET (test, workloads, workload) {
        sum += log(model_smt_factor(workloads->model, test));
        count++;
    }
    if (count == 0)
        return RANGE_UNKNOWN;

    const double mid = expm1(sum / count);
    return (Range){0, mid, mid + SMT_MARGIN(mid)};
}

Figure workloads_figure(const Workloads *workloads, Workload workload) {
    const Loads *loads = &workloads->loads;
    const double mid = basket_slowdown(workloads, workload, &loads->mid);

    if (isnan(mid))
        return (Figure){RANGE_UNKNOWN, EVIDENCE_UNKNOWN};
    /* A measurement holds whatever ran, priced or not. */
    if (is_published(workloads, workload))
        return (Figure){{fmax(mid - PUBLISHED_MARGIN(mid), fmin(mid, 0)), mid, mid + PUBLISHED_MARGIN(mid)},
                        EVIDENCE_PUBLISHED};

    const Range by_price = {basket_slowdown(workloads, workload, &loads->low), mid,
                            basket_slowdown(workloads, workload, &loads->high)};
    const double smt = charges_smt(workloads) ? workloads_smt_off(workloads, workload).mid : 0;
    const double smt_margin = charges_smt(workloads) ? SMT_MARGIN(smt) : 0;
    /* The desktop figure is that of a fixed basket. A class's is read for some program of that kind. */
    const double below = workload == WORKLOAD_DESKTOP ? 0 : scatter(workloads, workload, mid, false);
    const double above = workload == WORKLOAD_DESKTOP ? 0 : scatter(workloads, workload, mid, true);
    const double whole = basket_weight(workloads, workload, &loads->mid);
    const double local_part = whole > 0 ? basket_weight(workloads, workload, &workloads->local) / whole : 0;

    return (Figure){
        .slowdown = by_price.high > 0
                        ? model_range(by_price, hypot(below, smt_margin), hypot(above, smt_margin))
                        : by_price,
        .evidence = evidence_of_part(local_part * (mid - smt), mid),
        .open_ended = workloads->prices->unpriced != 0,
    };
}

void workloads_share_out(const Workloads *workloads, double *shares) {
    const MechanismSet smt = workloads->charged & MECHANISM_BIT(MECHANISM_SMT_OFF);
    const double whole = basket_weight(workloads, WORKLOAD_DESKTOP, &workloads->loads.mid);
    double rest = basket_slowdown(workloads, WORKLOAD_DESKTOP, &workloads->loads.mid);

    if (smt) {
        shares[MECHANISM_SMT_OFF] = workloads_smt_off(workloads, WORKLOAD_DESKTOP).mid;
        rest = (1 + rest) / (1 + shares[MECHANISM_SMT_OFF]) - 1;
    }
    FOREACH_MECHANISM (mechanism, workloads->charged & ~smt & ~workloads->prices->unpriced) {
        Loads loads;
        loads_of(workloads->prices, MECHANISM_BIT(mechanism), &loads);
        shares[mechanism] =
            whole > 0 ? rest * basket_weight(workloads, WORKLOAD_DESKTOP, &loads.mid) / whole : 0;
    }
}
