#include "cost/model.h"

/* Nearly all published runs have the same mix of prices, so they tell how often a test enters the kernel
 * but hardly how long it stays. Unless results say otherwise, its entries are taken to be like its class's,
 * which makes its two sensitivities equal. The weight is that of one result with a stretch of a sixth. */
#define TIE 0.03
/* Pulls a test towards its class, which decides wherever the test's own results cannot. */
#define RIDGE_KERNEL 0.001
#define RIDGE_SANDBOX 0.01
#define SWEEP_LIMIT 200
#define SETTLED 1e-4

/* How far the figure for a CPU that was left out is usually off. */
#define ERROR_POINTS 0.015
#define ERROR_FACTOR 1.4

void loads_of(const Prices *prices, MechanismSet set, Loads *ret) {
    const MechanismSet active = prices->active & set;
    const Tariff tariff = prices_of_set(prices, active & ~mechanisms_in_role(active, ROLE_INSTRUCTIONS));
    const Range user = range_scale(tariff.cycles[ON_USER_WORK], 1.0 / WORK_CYCLES);
    const double ssbd =
        (active & (MECHANISM_BIT(MECHANISM_SSBD_SECCOMP) | MECHANISM_BIT(MECHANISM_SSBD_ALWAYS))) != 0;
    const double stibp = (active & MECHANISM_BIT(MECHANISM_STIBP_SECCOMP)) != 0;

    FOREACH_WORKLOAD (class) {
        const Counts counts = prices->typical[class];
        const double scale = 1 / counts_kernel_cycles(&counts);
        const Range crossing = range_scale(tariff_charge_for(&tariff, &counts, GROWS_WITH_CROSSINGS), scale);
        const Range stretch = range_scale(tariff_charge_for(&tariff, &counts, GROWS_WITH_KERNEL_TIME), scale);
        ret->low.of[class] = (Features){{crossing.low, stretch.low, ssbd, stibp}, user.low};
        ret->mid.of[class] = (Features){{crossing.mid, stretch.mid, ssbd, stibp}, user.mid};
        ret->high.of[class] = (Features){{crossing.high, stretch.high, ssbd, stibp}, user.high};
    }
}

void model_clear(Model *model) {
    LIST_CLEAR(&model->tests);
    free(model->slots);
}

/* The slot that holds this name, or else the empty one where it belongs. The C library's hsearch() is no use
 * here: it hashes names that begin alike to the same few places. */
static size_t *find_slot(const Model *model, const char *name) {
    size_t at = string_hash(name) % model->slot_count;

    while (model->slots[at] != 0 && strcmp(model->tests.items[model->slots[at] - 1].name, name) != 0)
        at = (at + 1) % model->slot_count;
    return &model->slots[at];
}

const ModelTest *model_find(const Model *model, const char *name) {
    const size_t slot = *find_slot(model, name);

    return slot != 0 ? &model->tests.items[slot - 1] : NULL;
}

/* The address holds until the next test is added. */
static ModelTest *find_or_add(Model *model, const TestResult *result) {
    size_t *slot = find_slot(model, result->test);

    if (*slot == 0) {
        *LIST_ADD(&model->tests) = (ModelTest){result->test, result->class};
        *slot = model->tests.count;
    }
    return &model->tests.items[*slot - 1];
}

static size_t features_in(Workload class) {
    return class == WORKLOAD_BROWSER ? FEATURE_COUNT : FEATURE_SSBD;
}

static void observe(Fit *fit, const Features *features, const TestResult *result) {
    for (size_t i = 0; i < features_in(result->class); i++) {
        fit->moments[i] += features->of[i] * result->slowdown;
        for (size_t j = 0; j < features_in(result->class); j++)
            fit->products[i][j] += features->of[i] * features->of[j];
    }
}

/* Least squares, one coefficient at a time. None is negative, and no test is in the kernel for more than all
 * of its time. `prior` may be NULL. */
static void solve(Fit *fit, size_t count, const Fit *prior) {
    static const struct {
        double ridge, tie, most;
        Feature partner;
    } terms[FEATURE_COUNT] = {
        [FEATURE_CROSSING] = {RIDGE_KERNEL, TIE, INFINITY, FEATURE_STRETCH},
        [FEATURE_STRETCH] = {RIDGE_KERNEL, TIE, 1, FEATURE_CROSSING},
        [FEATURE_SSBD] = {RIDGE_SANDBOX, 0, INFINITY},
        [FEATURE_STIBP] = {RIDGE_SANDBOX, 0, INFINITY},
    };
    double *weights = fit->sensitivity, moved = 1;

    if (prior)
        memcpy(weights, prior->sensitivity, sizeof fit->sensitivity);
    for (int sweep = 0; sweep < SWEEP_LIMIT && moved > SETTLED; sweep++) {
        moved = 0;
        for (size_t i = 0; i < count; i++) {
            const double ridge = prior ? terms[i].ridge : 0,
                         scale = fit->products[i][i] + ridge + terms[i].tie;
            double unexplained = fit->moments[i] + terms[i].tie * weights[terms[i].partner] +
                                 (prior ? ridge * prior->sensitivity[i] : 0);
            for (size_t j = 0; j < count; j++)
                unexplained -= j == i ? 0 : fit->products[i][j] * weights[j];

            const double weight = scale > 0 ? fmin(fmax(unexplained / scale, 0), terms[i].most) : 0;
            moved += fabs(weight - weights[i]);
            weights[i] = weight;
        }
    }
}

/* The same test on the same page with SMT on. A page is the first word of a run's name. */
static const TestResult *twin_with_smt(const Lesson *without, const Lessons *lessons,
                                       const TestResult *test) {
    const size_t page_length = strcspn(without->run->name, " ");

    FOREACH (lesson, lessons) {
        const BaselineRun *run = lesson->run;
        if (lesson->baseline != without->baseline || run->mechanisms & MECHANISM_BIT(MECHANISM_SMT_OFF) ||
            strcspn(run->name, " ") != page_length ||
            strncmp(run->name, without->run->name, page_length) != 0)
            continue;
        FOREACH (result, &run->results)
            if (result->class == test->class && streq(result->test, test->test))
                return result;
    }
    return NULL;
}

void run_prices(const Baselines *baselines, const Baseline *baseline, const BaselineRun *run, Prices *ret) {
    const PriceList list = {baselines, baselines_family(baselines, &baseline->cpu, baseline->is_site),
                            kernel_version(or_empty(run->kernel))};

    prices_make(&list, run->mechanisms, NULL, ret);
}

static void learn(Model *model, const Baselines *baselines, const Lessons *lessons, const Lesson *lesson) {
    const BaselineRun *run = lesson->run;
    const bool smt_off = run->mechanisms & MECHANISM_BIT(MECHANISM_SMT_OFF);
    const bool in_desktop = streq(run->name, DESKTOP_PAGE);
    Prices prices;
    Loads loads;

    run_prices(baselines, lesson->baseline, run, &prices);
    loads_of(&prices, run->mechanisms, &loads);
    FOREACH (result, &run->results) {
        ModelTest *test = find_or_add(model, result);
        test->in_desktop |= in_desktop;
        if (lesson->only_names)
            continue;

        Fit *const fits[] = {&test->fit, &model->classes[result->class], &model->all};
        const TestResult *twin = smt_off ? twin_with_smt(lesson, lessons, result) : NULL;
        FOREACH_ROW (fit, fits) {
            /* What an unpriced mechanism cost would be blamed on the priced ones. */
            if (!smt_off && !prices.unpriced)
                observe(*fit, &loads.mid.of[result->class], result);
            if (twin) {
                (*fit)->smt_log_sum += log1p(result->slowdown) - log1p(twin->slowdown);
                (*fit)->smt_count++;
            }
        }
    }
}

void model_fit(const Baselines *baselines, const Lessons *lessons, Model *ret) {
    *ret = (Model){.slot_count = 1};
    FOREACH (lesson, lessons)
        ret->slot_count += lesson->run->results.count;
    ret->slots = allocated(calloc(ret->slot_count, sizeof *ret->slots));
    FOREACH (lesson, lessons)
        learn(ret, baselines, lessons, lesson);
    FOREACH_WORKLOAD (class)
        solve(&ret->classes[class], features_in(class), NULL);
    FOREACH (test, &ret->tests)
        solve(&test->fit, features_in(test->class), &ret->classes[test->class]);
}

double model_slowdown(const ModelTest *test, const Load *load) {
    const Features *features = &load->of[test->class];
    double slowdown = (1 - test->fit.sensitivity[FEATURE_STRETCH]) * features->user_stretch;

    for (size_t i = 0; i < FEATURE_COUNT; i++)
        slowdown += test->fit.sensitivity[i] * features->of[i];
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

Range model_range(Range by_price, double further_below, double further_above) {
    const double mid = by_price.mid, size = fabs(mid);
    const double below = hypot(ERROR_POINTS + size * (1 - 1 / ERROR_FACTOR), further_below);
    const double above = hypot(ERROR_POINTS + size * (ERROR_FACTOR - 1), further_above);

    /* Errors are factors. Two large ones, added as if they were small, would take any figure down to zero. */
    const double both_at_worst = mid > 0 ? fmax(mid - below, 0) * by_price.low / mid : mid;

    return (Range){fmax(fmax(mid - hypot(below, mid - by_price.low), both_at_worst), fmin(mid, 0)), mid,
                   mid + hypot(above, by_price.high - mid)};
}
