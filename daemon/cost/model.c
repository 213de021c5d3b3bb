#include "cost/model.h"

#include <assert.h>
#include <math.h>

/* Pulls a test towards its class, which decides wherever the test's own results cannot. */
#define RIDGE 0.01
#define SWEEPS 200

Features features_of(MechanismSet active, double load) {
    return (Features){{
        [FEATURE_LOAD] = load,
        [FEATURE_SSBD] =
            (active & (MECHANISM_BIT(MECHANISM_SSBD_SECCOMP) | MECHANISM_BIT(MECHANISM_SSBD_ALWAYS))) != 0,
        [FEATURE_STIBP] = (active & MECHANISM_BIT(MECHANISM_STIBP_SECCOMP)) != 0,
    }};
}

void model_clear(Model *model) {
    LIST_CLEAR(&model->tests);
}

static int compare_tests(const void *a, const void *b) {
    return strcmp(((const ModelTest *)a)->name, ((const ModelTest *)b)->name);
}

static ModelTest *find_test(const Model *model, const char *name) {
    if (model->tests.count == 0)
        return NULL;
    return bsearch(&(ModelTest){.name = name}, model->tests.items, model->tests.count, sizeof(ModelTest),
                   compare_tests);
}

const ModelTest *model_find(const Model *model, const char *name) {
    return find_test(model, name);
}

static void collect_tests(const Baselines *baselines, Model *model) {
    size_t kept = 0;

    FOREACH (baseline, baselines)
        FOREACH (run, &baseline->runs)
            FOREACH (result, &run->results)
                *LIST_ADD(&model->tests) =
                    (ModelTest){result->test, result->class, streq(run->name, DESKTOP_PAGE)};
    LIST_SORT(&model->tests, compare_tests);
    FOREACH (test, &model->tests)
        if (kept > 0 && streq(model->tests.items[kept - 1].name, test->name))
            model->tests.items[kept - 1].in_desktop |= test->in_desktop;
        else
            model->tests.items[kept++] = *test;
    model->tests.count = kept;
}

static size_t features_in(Workload class) {
    return class == WORKLOAD_BROWSER ? FEATURE_COUNT : 1;
}

static void observe(Fit *fit, const Features *features, const TestResult *result) {
    for (size_t i = 0; i < features_in(result->class); i++) {
        fit->moments[i] += features->of[i] * result->slowdown;
        for (size_t j = 0; j < features_in(result->class); j++)
            fit->products[i][j] += features->of[i] * features->of[j];
    }
}

/* Non-negative least squares, one coefficient at a time. */
static void solve(Fit *fit, size_t count, const Features *prior, double ridge) {
    double *weights = fit->sensitivity.of;

    for (int sweep = 0; sweep < (count > 1 ? SWEEPS : 1); sweep++)
        for (size_t i = 0; i < count; i++) {
            double unexplained = fit->moments[i] + ridge * prior->of[i];
            for (size_t j = 0; j < count; j++)
                unexplained -= j == i ? 0 : fit->products[i][j] * weights[j];
            weights[i] =
                fit->products[i][i] + ridge > 0 ? fmax(unexplained / (fit->products[i][i] + ridge), 0) : 0;
        }
}

/* The same test on the same page with SMT on. A page is the first word of a run's name. */
static const TestResult *twin_with_smt(const Baseline *baseline, const BaselineRun *without,
                                       const char *test) {
    const size_t page_length = strcspn(without->name, " ");

    FOREACH (run, &baseline->runs) {
        if (run->mechanisms & MECHANISM_BIT(MECHANISM_SMT_OFF) || strcspn(run->name, " ") != page_length ||
            strncmp(run->name, without->name, page_length) != 0)
            continue;
        FOREACH (result, &run->results)
            if (streq(result->test, test))
                return result;
    }
    return NULL;
}

static void observe_run(Model *model, const Baseline *baseline, const BaselineRun *run) {
    const Prices prices = prices_published(run->mechanisms);
    const Features features = features_of(run->mechanisms, prices_load(&prices).mid);
    const bool smt_off = run->mechanisms & MECHANISM_BIT(MECHANISM_SMT_OFF);

    FOREACH (result, &run->results) {
        ModelTest *test = find_test(model, result->test);
        assert(test);
        Fit *const fits[] = {&test->fit, &model->classes[result->class], &model->all};
        const TestResult *twin = smt_off ? twin_with_smt(baseline, run, result->test) : NULL;
        FOREACH_ROW (fit, fits) {
            if (!smt_off)
                observe(*fit, &features, result);
            if (twin) {
                (*fit)->smt_log_sum += log1p(result->slowdown) - log1p(twin->slowdown);
                (*fit)->smt_count++;
            }
        }
    }
}

void model_fit(const Baselines *baselines, const Baseline *left_out, Model *ret) {
    *ret = (Model){0};
    collect_tests(baselines, ret);
    FOREACH (baseline, baselines)
        FOREACH (run, &baseline->runs)
            if (baseline != left_out)
                observe_run(ret, baseline, run);
    for (Workload class = 0; class < WORKLOAD_COUNT; class ++)
        solve(&ret->classes[class], features_in(class), &(Features){0}, 0);
    FOREACH (test, &ret->tests)
        solve(&test->fit, features_in(test->class), &ret->classes[test->class].sensitivity, RIDGE);
}

double model_slowdown(const ModelTest *test, const Features *features) {
    double slowdown = 0;

    for (size_t i = 0; i < FEATURE_COUNT; i++)
        slowdown += test->fit.sensitivity.of[i] * features->of[i];
    return slowdown;
}

double model_smt_factor(const Model *model, const ModelTest *test) {
    const Fit *const nearest_first[] = {&test->fit, &model->classes[test->class], &model->all};

    /* That some tests ran faster without SMT on 18 cores promises nothing for other CPUs. */
    FOREACH_ROW (fit, nearest_first)
        if ((*fit)->smt_count > 0)
            return fmax(exp((*fit)->smt_log_sum / (*fit)->smt_count), 1);
    return 1;
}

Range model_range(Range by_load, double further_margin) {
    const double mid = by_load.mid, margin = hypot(0.015 + 0.3 * fabs(mid), further_margin);

    return (Range){fmax(mid - hypot(margin, mid - by_load.low), fmin(mid, 0)), mid,
                   mid + hypot(margin, by_load.high - mid)};
}
