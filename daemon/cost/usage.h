/* Runs one command and counts how often it crosses into the kernel. */
#pragma once

#include "cost/estimate.h"

typedef struct CommandRun {
    Usage usage;
    double counting_s; /* what counting its system calls added to its time */
    bool all_syscalls; /* false: only reads and writes could be counted */
    int exit_status;   /* as a shell would give it; also set on failure */
} CommandRun;

int usage_measure(char *const *argv, CommandRun *ret, Error *error);

typedef struct CommandCost {
    Range lost_s;
    Range slowdown;
    Evidence evidence;
    bool clock_is_assumed;
} CommandCost;

CommandCost command_cost(const Estimate *estimate, const CommandRun *run);
