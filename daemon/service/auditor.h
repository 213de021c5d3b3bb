/* The service's decisions, without any input or output: each call turns the state into the next one and
 * leaves the entries that it owes in the state, to be saved first and delivered after. */
#pragma once

#include "state/state.h"

typedef struct Auditor {
    const Knowledge *knowledge; /* not its own */
    State state;
    Config config;
    Baselines baselines;
    bool has_hooks;
    bool hooks_have_news; /* a delivery has not been tried yet */
} Auditor;

void auditor_clear(Auditor *auditor);

/* Compares with the saved snapshot, opens and closes alerts, and takes the snapshot over. */
void auditor_take_snapshot(Auditor *auditor, Snapshot *snapshot);

void auditor_take_round(Auditor *auditor, const Round *round);

void auditor_queue_for_hooks(Auditor *auditor, const Entry *entry, const Diff *diff);

/* Owes a status, policy, next-boot and cost entry, each only if it has news. */
void auditor_announce(Auditor *auditor, const Report *report, bool with_cost);

/* Makes the next announcement repeat the status and the cost, as every start does. */
void auditor_forget_announcements(Auditor *auditor);

#define REASON_LIMIT_BYTES 1000

typedef struct Acknowledgement {
    const char *target; /* an id, a flaw, or NULL for all */
    const char *user;
    const char *reason;
    int64_t time_s;
} Acknowledgement;

/* Adds the ids of the alerts that it touched. Fails only if the target names nothing at all. */
int auditor_acknowledge(Auditor *auditor, const Acknowledgement *ack, Strings *ids, Error *error);
