/* The state as JSON. */
#pragma once

#include "state/state.h"

/* Raise it only with a migration in state_from_json() and a fixture of the old format under tests/. */
#define STATE_FORMAT 1

void history_item_to_json(const HistoryItem *item, Json *json);

Json *state_to_json(const State *state);
/* Judges the stored snapshot by this knowledge. Fails with -EPROTONOSUPPORT for a newer release's state. */
int state_from_json(const Knowledge *knowledge, Json *json, State *ret, Error *error);

/* Lets a running service go over to other knowledge, exactly as a restart would. */
void state_relearn(State *state, const Knowledge *knowledge);
