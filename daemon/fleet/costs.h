/* What mitigations cost across a fleet: the hosts' estimates, and the time that their counters say was lost.
 */
#pragma once

#include "fleet/fleet.h"

/* Hosts with one CPU, one set of mechanisms and one kind of evidence, so that no estimate borrows another's
 * weight. */
typedef struct CostRow {
    const Profile *model;
    const Names *kernels;
    const Names *mechanisms;
    const Names *extra_mechanisms;   /* those that some other row for this CPU lacks */
    const Names *lacking_mechanisms; /* and those that only others have */
    bool has_siblings;               /* there is another row for this CPU */
    HostList hosts;
    Figure figure; /* the medians over those hosts */
} CostRow;

/* Sums over the hosts that have observed their cost and are not silent. */
typedef struct LossRow {
    const Profile *model; /* NULL for the whole fleet */
    HostList hosts;
    DailyLoss loss;
} LossRow;

typedef struct Costs {
    LIST(CostRow) estimates; /* both dearest first */
    LIST(LossRow) losses;
    LossRow total;
} Costs;

void costs_make(Fleet *fleet, Costs *ret);
void costs_clear(Costs *costs);
