/* The cost of this machine's mitigations for each workload, with its range and its evidence. */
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

typedef struct WorkloadCost {
    Range slowdown; /* NaN with EVIDENCE_UNKNOWN */
    Evidence evidence;
} WorkloadCost;

/* A published page for this CPU, beside the estimate over the very same tests. */
typedef struct PageCost {
    const BaselineRun *run;
    bool same_mechanisms;
    double estimate;
} PageCost;

typedef struct Estimate {
    const Baseline *baseline;
    WorkloadCost workloads[WORKLOAD_COUNT];
    Prices prices;
    double desktop_share[MECHANISM_COUNT]; /* each mechanism's part of the desktop slowdown, or NaN */
    double smt_off[WORKLOAD_COUNT];        /* the further slowdown from SMT being off, or NaN */
    Strings not_included;
    LIST(PageCost) pages;
    Timings timings;
    size_t round_count;
    const char *no_basis; /* why the figures are unknown */
} Estimate;

void estimate_clear(Estimate *estimate);
#define AUTO_ESTIMATE CLEANUP(estimate_clear)

/* The result points into the baselines. */
void estimate_make(const Assessment *assessment, const Baselines *baselines, const Rounds *rounds,
                   Estimate *ret);
