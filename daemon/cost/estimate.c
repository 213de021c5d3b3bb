#include "cost/estimate.h"

#include <math.h>

const char *const evidence_names[EVIDENCE_COUNT] = {
    [EVIDENCE_UNKNOWN] = "unknown",
    [EVIDENCE_MODELLED] = "modelled",
    [EVIDENCE_CALIBRATED] = "calibrated",
    [EVIDENCE_PUBLISHED] = "published",
};

#define PUBLISHED_COVERAGE 0.75
/* Another board, disk and day move even a measured figure. */
#define PUBLISHED_MARGIN(slowdown) (0.01 + 0.15 * fabs(slowdown))
/* SMT's cost rests on one machine, and depends on how many cores the work can fill. */
#define SMT_MARGIN(slowdown) (0.05 + fabs(slowdown))

/* What this CPU's own baseline says about one test. */
typedef struct Anchor {
    double matching_sum; /* over runs with the very mechanisms that are active now */
    double matching_count;
    double residual_sum; /* what the model missed, over runs with SMT on */
    double load_sum;
    double count;
} Anchor;

typedef struct Estimator {
    Model model;
    Anchor *anchors; /* parallel to the model's tests */
    MechanismSet active;
} Estimator;

static void estimator_clear(Estimator *estimator) {
    model_clear(&estimator->model);
    free(estimator->anchors);
}

void estimate_clear(Estimate *estimate) {
    strings_clear(&estimate->not_included);
    LIST_CLEAR(&estimate->pages);
}

static bool has_same_mechanisms(const BaselineRun *run, MechanismSet active) {
    return mechanisms_comparable(run->mechanisms) == mechanisms_comparable(active);
}

static void anchor_run(Estimator *estimator, const BaselineRun *run) {
    const Prices prices = prices_published(run->mechanisms);
    const Features features = features_of(run->mechanisms, prices_load(&prices).mid);

    FOREACH (result, &run->results) {
        const ModelTest *test = model_find(&estimator->model, result->test);
        Anchor *anchor = &estimator->anchors[test - estimator->model.tests.items];
        if (has_same_mechanisms(run, estimator->active)) {
            anchor->matching_sum += result->slowdown;
            anchor->matching_count++;
        }
        if (!(run->mechanisms & MECHANISM_BIT(MECHANISM_SMT_OFF)) && features.of[FEATURE_LOAD] > 0) {
            anchor->residual_sum += result->slowdown - model_slowdown(test, &features);
            anchor->load_sum += features.of[FEATURE_LOAD];
            anchor->count++;
        }
    }
}

static const Anchor *anchor_of(const Estimator *estimator, const ModelTest *test) {
    return &estimator->anchors[test - estimator->model.tests.items];
}

/* log(1 + slowdown). A published value stands only for the state in which it was measured. */
static double log_time(const Estimator *estimator, const ModelTest *test, MechanismSet active, double load) {
    const Anchor *anchor = anchor_of(estimator, test);
    const Features features = features_of(active, load);
    double slowdown = model_slowdown(test, &features);

    if (anchor->matching_count > 0 && active == estimator->active)
        return log1p(anchor->matching_sum / anchor->matching_count);
    if (anchor->count > 0)
        slowdown += anchor->residual_sum / anchor->count * fmin(1, load * anchor->count / anchor->load_sum);
    return log1p(fmax(slowdown, 0)) +
           (active & MECHANISM_BIT(MECHANISM_SMT_OFF) ? log(model_smt_factor(&estimator->model, test)) : 0);
}

static bool is_in_basket(const ModelTest *test, Workload workload) {
    return workload == WORKLOAD_DESKTOP ? test->in_desktop : test->class == workload;
}

static double basket_slowdown(const Estimator *estimator, Workload workload, MechanismSet active,
                              double load) {
    double sum = 0, count = 0;

    FOREACH (test, &estimator->model.tests)
        if (is_in_basket(test, workload)) {
            sum += log_time(estimator, test, active, load);
            count++;
        }
    return count > 0 ? expm1(sum / count) : NAN;
}

static bool is_published(const Estimator *estimator, Workload workload) {
    double measured = 0, count = 0;

    FOREACH (test, &estimator->model.tests)
        if (is_in_basket(test, workload)) {
            measured += anchor_of(estimator, test)->matching_count > 0;
            count++;
        }
    return measured >= PUBLISHED_COVERAGE * count;
}

/* By how much the basket is slower with one mechanism than without it. */
static double effect_of(const Estimator *estimator, Workload workload, Mechanism mechanism, double load) {
    const MechanismSet without = estimator->active & ~MECHANISM_BIT(mechanism);

    return (1 + basket_slowdown(estimator, workload, estimator->active, load)) /
               (1 + basket_slowdown(estimator, workload, without, load)) -
           1;
}

static bool includes_anything(const Prices *prices) {
    FOREACH_ROW (price, prices->of)
        if (price->included)
            return true;
    return false;
}

static void estimate_workload(const Estimator *estimator, Workload workload, Estimate *estimate) {
    const Range load = prices_load(&estimate->prices);
    const double mid = basket_slowdown(estimator, workload, estimator->active, load.mid);
    WorkloadCost *cost = &estimate->workloads[workload];

    if (isnan(mid))
        return;
    if (estimator->active & MECHANISM_BIT(MECHANISM_SMT_OFF))
        estimate->smt_off[workload] = effect_of(estimator, workload, MECHANISM_SMT_OFF, load.mid);
    if (is_published(estimator, workload)) {
        cost->slowdown =
            (Range){fmax(mid - PUBLISHED_MARGIN(mid), fmin(mid, 0)), mid, mid + PUBLISHED_MARGIN(mid)};
        cost->evidence = EVIDENCE_PUBLISHED;
        return;
    }

    const Range by_load = {basket_slowdown(estimator, workload, estimator->active, load.low), mid,
                           basket_slowdown(estimator, workload, estimator->active, load.high)};
    const double smt_off = estimate->smt_off[workload];
    cost->slowdown = includes_anything(&estimate->prices)
                         ? model_range(by_load, isnan(smt_off) ? 0 : SMT_MARGIN(smt_off))
                         : by_load;
    cost->evidence =
        estimate->prices.probed || estimate->prices.site ? EVIDENCE_CALIBRATED : EVIDENCE_MODELLED;
}

static void share_out(const Estimator *estimator, Estimate *estimate) {
    const double load = prices_load(&estimate->prices).mid;
    double kernel_part = estimate->workloads[WORKLOAD_DESKTOP].slowdown.mid;

    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        if (estimator->active & MECHANISM_BIT(mechanism) &&
            (mechanisms[mechanism].role == ROLE_SANDBOX || mechanisms[mechanism].role == ROLE_SMT)) {
            estimate->desktop_share[mechanism] = effect_of(estimator, WORKLOAD_DESKTOP, mechanism, load);
            kernel_part = (1 + kernel_part) / (1 + estimate->desktop_share[mechanism]) - 1;
        }
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        if (estimate->prices.of[mechanism].load > 0)
            estimate->desktop_share[mechanism] = kernel_part * estimate->prices.of[mechanism].load / load;
}

static void compare_page(const Estimator *estimator, const BaselineRun *run, Estimate *estimate) {
    double sum = 0;

    FOREACH (result, &run->results)
        sum += log_time(estimator, model_find(&estimator->model, result->test), estimator->active,
                        prices_load(&estimate->prices).mid);
    if (run->results.count > 0)
        *LIST_ADD(&estimate->pages) = (PageCost){run, has_same_mechanisms(run, estimator->active),
                                                 expm1(sum / (double)run->results.count)};
}

static const char *lack_of_basis(const Assessment *assessment, const Estimate *estimate, const Model *model) {
    const Architecture architecture = assessment->snapshot.cpu.architecture;
    bool any_read = false;

    FOREACH_REPORTED (flaw, assessment)
        any_read |= flaw->verdict != VERDICT_UNKNOWN;
    if (!any_read)
        return "the kernel does not say which mitigations run";
    if (model->tests.count == 0)
        return "no baseline file could be read";
    if (architecture != ARCHITECTURE_X86 && !estimate->prices.site && estimate->prices.active != 0)
        return assessment->snapshot.cpu.signature.stepping < 0
                   ? "published measurements exist for x86 only"
                   : "published measurements exist for x86 only; a site baseline would give a figure";
    return NULL;
}

static void list_not_included(Estimate *estimate, const Assessment *assessment) {
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        if (!(estimate->prices.active & MECHANISM_BIT(mechanism)) || estimate->prices.of[mechanism].included)
            continue;
        if (mechanism != MECHANISM_OTHER)
            strings_add(&estimate->not_included, mechanism_names[mechanism]);
        else
            FOREACH_REPORTED (flaw, assessment) {
                if (flaw->mechanisms & MECHANISM_BIT(MECHANISM_OTHER))
                    strings_add(&estimate->not_included, flaw->name);
            }
    }
}

void estimate_make(const Assessment *assessment, const Baselines *baselines, const Rounds *rounds,
                   Estimate *ret) {
    CLEANUP(estimator_clear) Estimator estimator = {.active = assessment->mechanisms};
    const Setup setup = setup_of(assessment);

    *ret = (Estimate){0};
    FOREACH_ROW (cost, ret->workloads)
        cost->slowdown = (Range){NAN, NAN, NAN};
    FOREACH_ROW (share, ret->desktop_share)
        *share = NAN;
    FOREACH_ROW (effect, ret->smt_off)
        *effect = NAN;
    ret->round_count = rounds_timings(rounds, &setup, &ret->timings);
    ret->prices = prices_make(estimator.active, &assessment->snapshot.cpu, &ret->timings, baselines);
    model_fit(baselines, NULL, &estimator.model);
    ret->no_basis = lack_of_basis(assessment, ret, &estimator.model);
    if (ret->no_basis)
        FOREACH_ROW (price, ret->prices.of)
            *price = (Price){.cycles = NAN};
    list_not_included(ret, assessment);
    if (ret->no_basis)
        return;

    estimator.anchors = allocated(calloc(estimator.model.tests.count, sizeof(Anchor)));
    FOREACH (baseline, baselines)
        if (baseline_is_for(baseline, &assessment->snapshot.cpu)) {
            ret->baseline = ret->baseline ? ret->baseline : baseline;
            FOREACH (run, &baseline->runs)
                anchor_run(&estimator, run);
        }
    for (Workload workload = 0; workload < WORKLOAD_COUNT; workload++)
        estimate_workload(&estimator, workload, ret);
    share_out(&estimator, ret);
    if (ret->baseline)
        FOREACH (run, &ret->baseline->runs)
            compare_page(&estimator, run, ret);
}
