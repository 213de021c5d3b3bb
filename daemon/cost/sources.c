#include "cost/sources.h"

/* A result is impossible beyond so many times what the model expects, where that is taken as at least a few
 * points. Published tests lie within five times of their class; a misplaced point makes it a hundred. */
#define IMPOSSIBLE_FACTOR 25
#define EXPECTED_MARGIN 0.025
/* The worst that was ever published for a bare system call is 23 times its time. */
#define IMPOSSIBLE_SLOWDOWN 60

void sources_clear(Sources *sources) {
    model_clear(&sources->model);
    LIST_CLEAR(&sources->own);
    LIST_CLEAR(&sources->left_out);
    strings_clear(&sources->reasons);
    strings_clear(&sources->site_files);
}

static double most_possible(const Model *model, const Prices *prices, const Load *load,
                            const TestResult *result) {
    if (!model || model->tests.count == 0 || prices->unpriced)
        return IMPOSSIBLE_SLOWDOWN;

    const ModelTest typical = {.class = result->class, .fit = model->classes[result->class]};
    const ModelTest *known = model_find(model, result->test);
    const double expected = fmax(model_slowdown(&typical, load), known ? model_slowdown(known, load) : 0);
    /* A test of this class may do nothing but enter the kernel. */
    const double bare_calls =
        result->class == WORKLOAD_SYSCALL ? prices_slowdown(prices, PROBE_SYSCALL, NAN).high : 0;
    /* Work that fills every thread loses up to half without SMT. */
    const double without_smt = prices->active & MECHANISM_BIT(MECHANISM_SMT_OFF) ? 1 : 0;
    return fmin(IMPOSSIBLE_FACTOR * (expected + EXPECTED_MARGIN) + bare_calls + without_smt,
                IMPOSSIBLE_SLOWDOWN);
}

/* Why the run cannot be true, or NULL. `model` is NULL for the runs that are to make the model. */
static char *find_impossible(const Baselines *baselines, const Lesson *lesson, const Model *model) {
    const BaselineRun *run = lesson->run;
    Prices prices;
    Loads loads;

    run_prices(baselines, lesson->baseline, run, &prices);
    loads_of(&prices, run->mechanisms, &loads);

    const ProbeId probe = run->timings ? site_impossible_timing(run->timings, &prices) : PROBE_COUNT;
    if (probe < PROBE_COUNT)
        return string_format("probe.%s = %.6g", probe_infos[probe].name, run->timings->cycles[probe]);
    FOREACH (result, &run->results)
        if (result->slowdown > most_possible(model, &prices, &loads.mid, result))
            return string_format("%s = %.0f%%", result->test, result->slowdown * 100);
    return NULL;
}

/* Returns whether it has added any lesson. */
static bool take_baseline(const Baselines *baselines, const Baseline *baseline, bool is_own, Lessons *lessons,
                          Sources *sources) {
    const size_t before = lessons->count;

    FOREACH (run, &baseline->runs) {
        const Lesson lesson = {baseline, run};
        AUTO_FREE char *figure =
            baseline->is_built_in
                ? NULL
                : find_impossible(baselines, &lesson, baseline->is_site ? &sources->model : NULL);
        if (figure) {
            *LIST_ADD(&sources->left_out) = run;
            strings_add_owned(&sources->reasons, string_format("%s: [run %s]: %s cannot be true",
                                                               baseline->path, run->name, figure));
            continue;
        }
        if (run->results.count > 0)
            *LIST_ADD(lessons) = lesson;
        if (run->results.count > 0 && is_own)
            *LIST_ADD(&sources->own) = lesson;
    }
    return lessons->count > before;
}

void sources_gather(const Baselines *baselines, const Cpu *cpu, Sources *ret) {
    Lessons lessons = {0};

    *ret = (Sources){0};
    FOREACH (baseline, baselines)
        if (!baseline->is_family && !baseline->is_site)
            take_baseline(baselines, baseline, baseline_is_for(baseline, cpu), &lessons, ret);
    model_fit(baselines, &lessons, &ret->model);

    FOREACH (baseline, baselines)
        if (!baseline->is_family && baseline->is_site && baseline_is_for(baseline, cpu) &&
            take_baseline(baselines, baseline, true, &lessons, ret))
            strings_add(&ret->site_files, baseline->path);
    if (ret->site_files.count > 0) {
        model_clear(&ret->model);
        model_fit(baselines, &lessons, &ret->model);
    }
    LIST_CLEAR(&lessons);
}
