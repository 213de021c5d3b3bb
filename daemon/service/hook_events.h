/* Puts events in the state's queue for the hooks. Whoever opens one here also closes it here. */
#pragma once

#include "state/state.h"

typedef enum Resolution {
    RESOLUTION_RESTORED,
    RESOLUTION_ACCEPTED, /* the policy does not mind */
    RESOLUTION_ACKNOWLEDGED,
    RESOLUTION_SUPERSEDED,
    RESOLUTION_DROPPED,
    RESOLUTION_COUNT,
} Resolution;

/* For a `change` or `next-boot` entry that has its id. */
void hook_events_open_alert(State *state, const Entry *entry, const Diff *diff, int64_t time_s);

void hook_events_open_findings(State *state, const char *id, const char *message, const Findings *findings);

void hook_events_close(State *state, Audience audience, const char *id, Resolution resolution,
                       const char *message, int64_t time_s);

/* What `hooks --test` sends. */
char *hook_input_for_test(const State *state);
