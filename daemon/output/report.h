/* The three forms in which `status` gives a report. */
#pragma once

#include "output/cost_sentences.h"
#include "output/sentences.h"
#include "report/report.h"

Json *report_to_json(const Report *report);
void findings_to_json(const Findings *findings, Json *array);
void waivers_to_json(const Policy *policy, const Snapshot *only_for, Json *array);
char *report_to_metrics(const Report *report);
/* A screenful, or everything that an auditor needs. */
void report_print(const Report *report);
void report_print_all(const Report *report);

void diff_print(const Diff *diff);
void parameters_print(const Assessment *assessment);
