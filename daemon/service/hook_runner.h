/* The service's side of the hooks: hands the waiting events to the helper, strikes off those that every
 * hook has taken, and tries the rest again later. */
#pragma once

#include "service/helpers.h"
#include "service/ledger.h"
#include "service/timer.h"

typedef struct HookRunner {
    Ledger *ledger;
    const HelperAccess *access;
    sd_event *loop;
    Timer retry_timer;
    Job job;
    int64_t retry_s;
} HookRunner;

int hook_runner_init(HookRunner *runner, Ledger *ledger, const HelperAccess *access, sd_event *loop);
void hook_runner_clear(HookRunner *runner);

/* Does nothing while a pass runs, or if no event waits. */
void hook_runner_start(HookRunner *runner);

/* Tells the auditor which hooks there are, and logs the files that look like hooks and cannot run. */
void hook_runner_find_hooks(HookRunner *runner);
