/* Predicts each published CPU from the other seven, and prints a JSON line for each cell of CPU, page and
 * class with SMT on. */
#include <math.h>
#include <stdio.h>

#include "unit/fixtures.h"

static void print_cell(const Model *model, const Baseline *baseline, const BaselineRun *run, Workload class) {
    const Prices prices = prices_published(run->mechanisms);
    const Range load = prices_load(&prices);
    const double loads[] = {load.low, load.mid, load.high};
    double predicted[ELEMENTS(loads)], count = 0;

    for (size_t i = 0; i < ELEMENTS(loads); i++) {
        const Features features = features_of(run->mechanisms, loads[i]);
        double sum = 0;
        count = 0;
        FOREACH (result, &run->results)
            if (result->class == class) {
                sum += log1p(model_slowdown(model_find(model, result->test), &features));
                count++;
            }
        if (count == 0)
            return;
        predicted[i] = expm1(sum / count);
    }

    const Range range = model_range((Range){predicted[0], predicted[1], predicted[2]}, 0);
    printf("{\"cpu\":\"%s\",\"class\":\"%s\",\"published\":%f,\"slowdown\":%f,\"low\":%f,\"high\":%f}\n",
           baseline->name, workload_names[class], run_slowdown(run, class), range.mid, range.low, range.high);
}

int main(void) {
    AUTO_BASELINES Baselines baselines = load_shipped_baselines();

    FOREACH (baseline, &baselines) {
        CLEANUP(model_clear) Model model;
        model_fit(&baselines, baseline, &model);
        FOREACH (run, &baseline->runs)
            for (Workload class = 0;
                 class < WORKLOAD_COUNT && !(run->mechanisms & MECHANISM_BIT(MECHANISM_SMT_OFF)); class ++)
                print_cell(&model, baseline, run, class);
    }
    return 0;
}
