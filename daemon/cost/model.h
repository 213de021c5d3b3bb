/* How much each published test slows per unit of each cause, fitted from the baseline files. */
#pragma once

#include "cost/prices.h"

typedef enum Feature {
    FEATURE_LOAD, /* prices_load() */
    FEATURE_SSBD, /* on sandboxed tasks; this and the next count for browsers only */
    FEATURE_STIBP,
    FEATURE_COUNT,
} Feature;

typedef struct Features {
    double of[FEATURE_COUNT];
} Features;

Features features_of(MechanismSet active, double load);

/* The sums that least squares needs, and its result. */
typedef struct Fit {
    double products[FEATURE_COUNT][FEATURE_COUNT];
    double moments[FEATURE_COUNT];
    Features sensitivity;
    double smt_log_sum; /* of the factor by which switching SMT off slowed it further */
    double smt_count;
} Fit;

typedef struct ModelTest {
    const char *name;
    Workload class;
    bool in_desktop;
    Fit fit;
} ModelTest;

typedef struct Model {
    LIST(ModelTest) tests; /* sorted by name */
    Fit classes[WORKLOAD_COUNT];
    Fit all; /* for SMT only, in a class that was never measured without it */
} Model;

void model_clear(Model *model);

/* The model points into the baselines. `left_out` may be NULL; its tests are then known by class alone. */
void model_fit(const Baselines *baselines, const Baseline *left_out, Model *ret);

const ModelTest *model_find(const Model *model, const char *name);
double model_slowdown(const ModelTest *test, const Features *features);
double model_smt_factor(const Model *model, const ModelTest *test);

/* Widens a workload's slowdowns at the low, middle and high load by how far the model is usually off, and
 * by any further margin. */
Range model_range(Range by_load, double further_margin);
