/* What each active mechanism costs per event: published, probed here, or measured in a site baseline. */
#pragma once

#include "cost/baseline.h"

typedef enum Origin {
    ORIGIN_NONE,
    ORIGIN_PUBLISHED,
    ORIGIN_PROBE,
    ORIGIN_SITE,
    ORIGIN_COUNT,
} Origin;

extern const char *const origin_names[ORIGIN_COUNT];

typedef struct Price {
    double cycles; /* NaN if not known */
    Origin origin;
    bool included; /* in the estimate */
    double load;   /* its part of the kernel load */
} Price;

typedef struct Prices {
    MechanismSet active;
    Price of[MECHANISM_COUNT];
    Range entry_cycles;
    Range body;
    bool probed;  /* a price from this machine's probes counts in the estimate */
    bool bounded; /* the prices did not fit inside the measured system call, and were scaled to */
    const Baseline *site;
    double site_share[PROBE_COUNT]; /* of each operation's time, as measured there */
} Prices;

Prices prices_published(MechanismSet active);
Prices prices_make(MechanismSet active, const Cpu *cpu, const Timings *timings, const Baselines *baselines);

/* One figure for all that slows the kernel: 1 is PTI, VERW and retpolines together. */
Range prices_load(const Prices *prices);

/* The fraction of a probed operation's time that is put down to mitigations. */
double prices_share(const Prices *prices, ProbeId probe, double cycles);

typedef struct Usage {
    double syscalls;
    double switches;
    double preemptions;
    double faults;
    double system_s;
    double user_s;
    double elapsed_s;
} Usage;

/* The CPU time that a command with these counts has lost. */
Range prices_lost_s(const Prices *prices, const Usage *usage, double cycle_ns);
