/* From the model's single tests to the figure for each workload. */
#pragma once

#include "cost/model.h"

typedef enum Evidence {
    EVIDENCE_UNKNOWN,
    EVIDENCE_MODELLED,
    EVIDENCE_CALIBRATED,
    EVIDENCE_PUBLISHED,
    EVIDENCE_COUNT,
} Evidence;

extern const char *const evidence_names[EVIDENCE_COUNT];

/* Calibrated only where the part that was priced on this machine makes up most of the whole. */
Evidence evidence_of_part(double local, double whole);

typedef struct Figure {
    Range slowdown; /* NaN with EVIDENCE_UNKNOWN */
    Evidence evidence;
    bool open_ended; /* something that may be large is unpriced; the range bounds the rest */
} Figure;

/* What this CPU's own baseline says about one test. */
typedef struct Anchor {
    double matching_sum; /* over runs with the very mechanisms that are charged now */
    double matching_count;
    double residual_sum; /* what the model missed, over runs with SMT on */
    double load_sum;
    double count;
} Anchor;

typedef struct Workloads {
    const Model *model;
    const Prices *prices;
    MechanismSet charged;
    Loads loads;
    Load local;      /* from the prices of this machine alone */
    Anchor *anchors; /* parallel to the model's tests */
} Workloads;

void workloads_clear(Workloads *workloads);
void workloads_prepare(const Model *model, const Prices *prices, MechanismSet charged, Workloads *ret);

/* Takes in a run of this very CPU model, which the model has been fitted to. */
void workloads_anchor(Workloads *workloads, const Baselines *baselines, const Lesson *lesson);

bool run_has_mechanisms(const BaselineRun *run, MechanismSet set);

Figure workloads_figure(const Workloads *workloads, Workload workload);
double workloads_test_slowdown(const Workloads *workloads, const char *test);
Range workloads_smt_off(const Workloads *workloads, Workload workload);

/* Sets each charged mechanism's part of the desktop slowdown, by Mechanism. */
void workloads_share_out(const Workloads *workloads, double *shares);
