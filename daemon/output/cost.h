/* `cost`, `probe` and `baseline`, as text and as JSON. */
#pragma once

#include "cost/usage.h"

/* The baseline, the workloads and what is not included. */
void estimate_summary_to_json(const Estimate *estimate, Json *object);
Json *estimate_to_json(const Estimate *estimate);
void estimate_print(const Estimate *estimate);

Json *command_cost_to_json(const Estimate *estimate, const CommandRun *run, const CommandCost *cost);
char *command_cost_text(const Estimate *estimate, const CommandRun *run, const CommandCost *cost);

/* From mitaudit-probe's output: adds "probes", which are those of the first kind of core. */
void probe_output_complete(Json *output, const Round *round);
void probe_output_print(Json *output);

void baseline_to_json(const Baseline *baseline, bool with_results, Json *object);
void baselines_print(const Baselines *baselines);
void baseline_print(const Baseline *baseline);
