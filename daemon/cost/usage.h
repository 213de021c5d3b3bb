/* What some use of the machine has lost: a command's, a service's, or the whole machine's. */
#pragma once

#include "cost/estimate.h"
#include "machine/command.h"

typedef struct UsageCost {
    Work work; /* what it would have been without mitigations */
    Range lost_s;
} UsageCost;

/* Prices counted events and system time. Calls and faults that were not counted follow from that time. */
UsageCost usage_cost(const Estimate *estimate, const Usage *usage);

/* What the same work would lose at an estimate's prices, if its calls were never counted. */
Range work_lost_s(const Estimate *estimate, const Work *work);

/* Counts and times say nothing of what sandboxes, or the want of SMT, cost a program. */
MechanismSet usage_unpriced(const Estimate *estimate);

typedef struct CommandCost {
    Range lost_s;
    Figure figure;
    bool clock_is_assumed;
} CommandCost;

CommandCost command_cost(const Estimate *estimate, const CommandRun *run);
