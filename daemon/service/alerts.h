/* An alert's life: it is raised, and then resolved, acknowledged or dropped. None ends without a word, in
 * the journal and to the hooks. */
#pragma once

#include "state/state.h"

/* For the changes of the diff's worst severity. It has no id or message yet. */
Alert alerts_draft(const Diff *diff, const Snapshot *before, const Snapshot *after);

/* Takes the alert and its `change` entry over. */
void alerts_raise(State *state, Alert alert, Entry entry, const Diff *diff, const Findings *findings);

void alerts_resolve(State *state, const Policy *policy, const Findings *findings);

/* For flaws that only a clock that was ahead has put into the alert. */
void alerts_take_back(State *state, Alert *alert, const Strings *flaws);

/* Tells the hooks of alerts that ended while an older release ran, or that went with a damaged state. */
void alerts_close_vanished(State *state);

/* These end the warning about the next boot, if one is open. The journal hears only of a withdrawal, since
 * otherwise another entry carries on. */
void alerts_supersede_boot_warning(State *state, const char *why, int64_t time_s);
void alerts_withdraw_boot_warning(State *state, const Diff *next_boot, int64_t time_s);

#define REASON_LIMIT_BYTES 1000

typedef struct Acknowledgement {
    const char *target; /* an id, a flaw, or NULL for all */
    const char *user;
    const char *reason;
    int64_t time_s;
} Acknowledgement;

/* Adds the ids of the alerts that it touched. Fails only if the target names nothing at all. */
int alerts_acknowledge(State *state, const Knowledge *knowledge, const Acknowledgement *ack, Strings *ids,
                       Error *error);
