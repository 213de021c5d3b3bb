/* All that follows for one machine from its assessment, its policy and its past. output/ gives it form. */
#pragma once

#include "audit/alert.h"
#include "audit/kernel_updates.h"
#include "audit/remedies.h"
#include "boot/next_boot.h"
#include "cost/observed.h"

/* The latest measured step in cost. */
typedef struct CostChange {
    int64_t time_s; /* 0 if there was none */
    char probe[16];
    double ratio;
    char cause[256];
} CostChange;

/* What is wrong with mitaudit itself. Whoever makes a report fills this in. */
typedef struct Troubles {
    Strings with_files; /* the configuration, the flaw files and the state */
    bool config_is_broken;
    bool service_is_silent;
    int64_t last_audit_s; /* then; 0 if not known */
} Troubles;

typedef struct Report {
    const Assessment *assessment;
    const Policy *policy;
    const Alerts *alerts;
    const CostChange *cost_change;
    const Observed *observed;
    const KernelUpdates *kernel_updates;
    const GoodKernels *good_kernels;
    const Baselines *baselines;
    Findings findings;
    Strings expiry_notes;
    Estimate estimate;
    NextBoot next_boot;
    MicrocodeStatus microcode;
    Troubles troubles;
} Report;

void report_clear(Report *report);

/* The kernel that boots next, if that is known and is another; otherwise empty. */
const char *report_waiting_kernel(const Report *report);

/* Fills in what follows from the report's pointers. The estimate is left unknown without baselines. */
void report_complete(Report *report, const Baselines *baselines, const Rounds *rounds,
                     const BootEntry *boot_entry);

/* What the strictest policy would find: the remedies for gaps that the one in force lets pass. */
void report_strictest_findings(const Report *report, Findings *ret);

/* What other boot parameters would do to this machine's protection and cost, without a reboot. */

/* The machine as it runs. */
typedef struct Present {
    const Assessment *assessment;
    const BuildOptions *build;
    const Policy *policy;
    const Baselines *baselines;
    const Estimate *estimate;
} Present;

/* It points into itself and into the present, and must not be moved. */
typedef struct WhatIf {
    char *added;        /* the mitigation parameters among those that were asked about */
    size_t first_added; /* their place among the predicted ones */
    BootEntry entry;
    NextBoot boot;
    Estimate estimate;
} WhatIf;

void what_if_clear(WhatIf *what_if);

/* Adds the parameters after the running ones. Fails if none of them concerns a mitigation. */
int what_if_make(const Present *present, const char *parameters, WhatIf *ret, Error *error);

/* Of the desktop slowdown. Less is within the model's error, and not worth a reboot. */
#define LEAST_SAVING 0.02

/* A technique that is certain to protect this machine no less by the kernel's account, for clearly less. */
typedef struct Alternative {
    char parameters[160]; /* empty if there is none */
    const char *caveat;
    Figure desktop;
} Alternative;

Alternative alternative_find(const Present *present);
Alternative report_alternative(const Report *report);
