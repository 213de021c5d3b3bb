/* What each active mechanism costs for each event: as listed for the CPU's family, or as probed here. */
#pragma once

#include "cost/baseline.h"

typedef enum Origin {
    ORIGIN_NONE,
    ORIGIN_ASSUMED,
    ORIGIN_PUBLISHED,
    ORIGIN_PROBE,
    ORIGIN_SITE,
    ORIGIN_COUNT,
} Origin;

extern const char *const origin_names[ORIGIN_COUNT];

typedef struct Tariff {
    Range cycles[KERNEL_EVENT_COUNT];
} Tariff;

/* Counts times prices, in cycles. */
Range tariff_charge(const Tariff *tariff, const Counts *counts);
Range tariff_charge_for(const Tariff *tariff, const Counts *counts, Growth growth);

typedef struct Price {
    Tariff tariff;
    Origin origin;
    double replayed_cycles; /* NaN if no probe has timed it */
    /* The rest is the performance cores' on a hybrid CPU. On any other, this origin is none. */
    Origin efficiency_origin;
    double efficiency_cycles;
} Price;

typedef struct Prices {
    MechanismSet active;
    MechanismSet unpriced;          /* and these may be large */
    MechanismSet local;             /* priced or bounded on this machine, or on one like it at this site */
    int kernel;                     /* as from kernel_version() */
    Counts typical[WORKLOAD_COUNT]; /* of one entry, in that kernel */
    Price of[MECHANISM_COUNT];
    Tariff total;
    bool bounded; /* the prices did not fit inside the measured system call, and were scaled to */
} Prices;

/* What decides the prices of a machine, or of a published run. */
typedef struct PriceList {
    const Baselines *baselines;
    const Baseline *family; /* NULL leaves everything unpriced */
    int kernel;
    const Cpu *cpu; /* NULL for a published run */
} PriceList;

/* `timings` may be NULL. */
void prices_make(const PriceList *list, MechanismSet active, const Timings *timings, Prices *ret);

/* For whoever has changed a mechanism's tariff. */
void prices_add_up(Prices *prices);

/* Widens each range to take in the price on the other kind of core. */
void prices_reach_efficiency_cores(Prices *prices, const Prices *efficiency);

/* Whether safe RET runs beside the return thunk, whose work it includes. */
bool prices_share_one_thunk(const Prices *prices);

Tariff prices_of_set(const Prices *prices, MechanismSet set);

/* The one figure that stands for a mechanism: its cycles on mechanism_per(). NaN if there is none. */
double prices_shown_cycles(const Prices *prices, Mechanism mechanism);

/* By how much an operation is slower than without mitigations. `cycles` is its time here, or NaN. */
Range prices_slowdown(const Prices *prices, ProbeId operation, double cycles);
