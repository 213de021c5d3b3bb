/* The questions that an admin asks of a fleet, answered once for every form of output. */
#pragma once

#include "fleet/fleet.h"
#include "fleet/inventory.h"
#include "fleet/rollouts.h"
#include "fleet/rows.h"

/* What mitigations cost across a fleet: the hosts' estimates, and the time that their counters say was lost.
 */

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

typedef struct Questions {
    int64_t now_s;
    int64_t silent_after_s;
    bool has_since;
    int64_t since_s;
    const Inventory *expected; /* may be NULL */
} Questions;

typedef struct Answers {
    const Fleet *fleet;
    Questions asked;
    HostList by_state[HOST_STATE_COUNT];
    HostList silent; /* whatever their state; the longest first */
    Strings missing;
    Rows alerts;    /* subject: the update */
    Rows next_boot; /* subject: the update */
    Rows todo;      /* subject: the action; detail: the CPU, where it matters; every host has all the flaws */
    Rows weaker;    /* subject: the CPU; detail: the kernel */
    Rows microcode; /* subject: the CPU model; detail: the revision; note: the newest in the fleet */
    Rows waivers;   /* subject: the name; detail: the reason; note: its end */
    Rollouts rollouts;
    Costs costs;
    LIST(const FleetEvent *) events; /* since the date that was asked, or else of the last 30 days */
} Answers;

/* Settles the fleet, to which nothing can be added afterwards. */
void answers_make(Fleet *fleet, const Questions *questions, Answers *ret);
void answers_clear(Answers *answers);

/* Every host by its exposure towards one topic. */
typedef struct FlawAnswer {
    const FleetTopic *topic;
    size_t index; /* of the topic, and so of each profile's reading */
    HostList hosts[EXPOSURE_COUNT];
} FlawAnswer;

/* Returns false if neither the flaw files nor any host knows the name. */
bool flaw_answer_make(const Fleet *fleet, const char *query, FlawAnswer *ret);
void flaw_answer_clear(FlawAnswer *answer);

/* Leaves only the fleet_events that concern this flaw. */
void answers_keep_events_of(Answers *answers, const FleetTopic *topic);
