/* Foresees the flaws that the x86 rules do not cover, by what their flaw files say: a part whose protection
 * is switched off falls, and one that is no longer held back rises. */
#pragma once

#include "assess/assessment.h"
#include "assess/boot_plan.h"
#include "assess/rules.h"

/* Edits the statuses in `next`, which begin as the running ones. */
void parts_foresee(const Assessment *now, const Ruling *running, const BootPlan *plan, const Ruling *planned,
                   Assessment *next);
