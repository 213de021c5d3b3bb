/* All that is known about one machine, and the three forms in which `status` gives it. */
#pragma once

#include "output/sentences.h"

/* The latest measured step in cost. */
typedef struct CostChange {
    int64_t time_s; /* 0 if there was none */
    char probe[16];
    double ratio;
    char cause[256];
} CostChange;

typedef struct Report {
    const Snapshot *snapshot;
    const Policy *policy;
    const Alerts *alerts;
    const CostChange *cost_change;
    Findings findings;
    Strings expiry_notes;
    Estimate estimate;
    NextBoot next_boot;
} Report;

void report_clear(Report *report);

/* Fills in what follows from the report's pointers. The estimate is left unknown without baselines. */
void report_complete(Report *report, const Baselines *baselines, const Rounds *rounds,
                     const BootEntry *boot_entry);

Json *report_to_json(const Report *report);
void findings_to_json(const Findings *findings, Json *array);
void waivers_to_json(const Policy *policy, const Cpu *only_for, Json *array);
char *report_to_metrics(const Report *report);
void report_print(const Report *report);

/* `status FLAW`. Fails if neither the kernel nor the flaw table knows the name. */
int explanation_make(const Report *report, const char *query, Json **ret, Error *error);
void explanation_print(Json *explanation);

void diff_print(const Diff *diff);
void parameters_print(const Parameters *parameters);
