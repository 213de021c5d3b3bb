/* Tells the hooks in hooks.d/policy of findings that appear and go. Those that appear in one audit make
 * one event, which is resolved when the last of them has gone. */
#pragma once

#include "state/state.h"

/* `before` is the previous snapshot as today's knowledge judges it; NULL at a first start. */
void policy_events_update(State *state, const Policy *policy, const Assessment *before,
                          const Findings *findings);

/* The finding about the installed microcode comes from the boot files, which are read after the snapshot. */
void policy_events_update_microcode(State *state, const Findings *findings);

/* Opens the event for the findings that the two above took for news. It takes a report's findings, so that
 * the hooks get the same remedies as the journal. */
void policy_events_tell(State *state, const Findings *findings);

/* For a new CPU, of which the old findings say nothing. */
void policy_events_drop_all(State *state, const char *message);
