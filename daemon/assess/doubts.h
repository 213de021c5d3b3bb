/* Names what lies outside the rules, where a boot differs from the running one. */
#pragma once

#include "assess/assessment.h"
#include "assess/boot_plan.h"
#include "assess/rules.h"

/* Adds to the predicted assessment's doubts, and marks the flaws that they concern. */
void doubts_find(const Assessment *now, const Ruling *running, const BootPlan *plan, const Ruling *planned,
                 Assessment *next);
