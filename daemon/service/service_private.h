/* What the parts of the daemon share: service.c has the loop, ledger.c saves and logs, and
 * errands.c runs the three helpers. */
#pragma once

#include "service/auditor.h"
#include "service/control.h"
#include "service/job.h"
#include "service/machine.h"
#include "service/service.h"
#include "state/installed.h"
#include "state/store.h"

/* Each kind of trouble is logged when it begins or changes, not each time that it is met. */
typedef enum Trouble {
    TROUBLE_CONFIG,
    TROUBLE_BASELINES,
    TROUBLE_STATE,
    TROUBLE_DISK,
    TROUBLE_AUDIT,
    TROUBLE_JOURNAL,
    TROUBLE_METRICS,
    TROUBLE_PROBE,
    TROUBLE_HOOK,
    TROUBLE_BOOT,
    TROUBLE_WATCH,
    TROUBLE_FLAWS,
    TROUBLE_COUNT,
} Trouble;

typedef enum TimerId {
    TIMER_AUDIT,
    TIMER_PROBE,
    TIMER_LOAD, /* the second over which the load is measured before a round */
    TIMER_HOOKS,
    TIMER_BOOT,
    TIMER_COUNT,
} TimerId;

typedef struct Service Service;

typedef struct Timer {
    Service *service;
    void (*expired)(Service *service);
    sd_event_source *source;
} Timer;

struct Service {
    ServiceOptions options;
    Knowledge *knowledge;
    Auditor auditor;
    Store store;
    Sink sink;
    uint64_t troubles[TROUBLE_COUNT];
    sd_event *loop;
    Timer timers[TIMER_COUNT];
    Watch watch;
    ControlServer control;

    Job probe_job;
    Job hook_job;
    Job boot_job;
    bool cost_is_due; /* false while a single run waits for its probe */
    unsigned audits_since_boot_check;
    int64_t hook_retry_s;
    Now audited;
    Setup probed_setup;
    CpuTicks ticks;
    int64_t suspended_s;
    int64_t resumed_at_s; /* on the clock that stops during suspend */
};

/* Replaces any earlier time. */
void timer_set(Service *service, TimerId id, int64_t delay_ms);

/* A message of NULL says that the trouble is over. */
void ledger_trouble(Service *service, Trouble trouble, const char *message);

/* Announces what is new, saves, delivers what is owed, and brings metrics and hooks up to date. */
void ledger_commit(Service *service);

void errands_schedule_probe(Service *service, bool after_failure);
void errands_measure_load(Service *service);
void errands_probe_if_polite(Service *service);
void errands_probe(Service *service);
void errands_run_hooks(Service *service);
void errands_read_boot_files(Service *service);
