/* The service's side of the probe: waits for a good moment, asks for a round and keeps the answer. */
#pragma once

#include "service/activity.h"
#include "service/helpers.h"
#include "service/ledger.h"
#include "service/timer.h"

typedef struct Prober {
    Ledger *ledger;
    const HelperAccess *access;
    sd_event *loop;
    Timer round_timer;
    Timer load_timer; /* ends the second over which the load is measured before a round */
    Job job;
    Setup probed_setup;
    CpuTicks ticks;
    int64_t suspended_s;
    int64_t resumed_at_s; /* on the clock that stops during suspend */
} Prober;

int prober_init(Prober *prober, Ledger *ledger, const HelperAccess *access, sd_event *loop);
void prober_clear(Prober *prober);

/* Both do nothing where probes are off, or the machine is a captured one. */
void prober_schedule(Prober *prober);
void prober_start_round(Prober *prober);

/* To be called when the clock jumps, which a resume makes it do. */
void prober_check_for_resume(Prober *prober);
