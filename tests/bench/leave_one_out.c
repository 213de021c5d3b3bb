/* Predicts each published CPU from the other seven, and prints a JSON line for each cell of CPU, page and
 * class with SMT on. */
#include <stdio.h>

#include "unit/fixtures.h"

static double predict(const Model *model, const BaselineRun *run, Workload class, const Load *load) {
    double sum = 0, count = 0;

    FOREACH (result, &run->results)
        if (result->class == class) {
            sum += log1p(model_slowdown(model_find(model, result->test), load));
            count++;
        }
    return count > 0 ? expm1(sum / count) : NAN;
}

static void print_cells(const Baselines *baselines, const Model *model, const FittedRun *fitted) {
    const BaselineRun *run = fitted->run;
    Prices prices;
    Loads loads;

    run_prices(baselines, fitted->baseline, run, &prices);
    loads_of(&prices, run->mechanisms, &loads);
    FOREACH_WORKLOAD (class) {
        const Range range = model_range((Range){predict(model, run, class, &loads.low),
                                                predict(model, run, class, &loads.mid),
                                                predict(model, run, class, &loads.high)},
                                        0, 0);
        if (!isnan(range.mid))
            printf(
                "{\"cpu\":\"%s\",\"class\":\"%s\",\"published\":%f,\"slowdown\":%f,\"low\":%f,\"high\":%f}\n",
                fitted->baseline->name, workload_names[class], run_slowdown(run, class), range.mid, range.low,
                range.high);
    }
}

int main(void) {
    AUTO_BASELINES Baselines baselines = load_shipped_baselines();
    FittedRuns fitted_runs = {0};

    FOREACH (baseline, &baselines)
        FOREACH (run, &baseline->runs)
            if (!baseline->is_family)
                *LIST_ADD(&fitted_runs) = (FittedRun){baseline, run};
    FOREACH (left_out, &baselines) {
        CLEANUP(model_clear) Model model;
        FOREACH (fitted, &fitted_runs)
            fitted->only_names = fitted->baseline == left_out;
        model_fit(&baselines, &fitted_runs, &model);
        FOREACH (fitted, &fitted_runs)
            if (fitted->only_names && !(fitted->run->mechanisms & MECHANISM_BIT(MECHANISM_SMT_OFF)))
                print_cells(&baselines, &model, fitted);
    }
    LIST_CLEAR(&fitted_runs);
    return 0;
}
