/* The state as JSON. */
#pragma once

#include "state/state.h"

/* Raise it only with a migration in state_from_json() and a fixture of the old format under tests/. */
#define STATE_FORMAT 1

Json *state_to_json(const State *state);
/* Judges the stored snapshot by this knowledge. Fails with -EPROTONOSUPPORT for a newer release's state.
 * `ret` is to be cleared after a failure too. */
int state_from_json(const Knowledge *knowledge, Json *json, State *ret, Error *error);

/* For a state that was just read from this document and will be written again. */
void state_keep_unknown_keys(State *state, Json *stored);
