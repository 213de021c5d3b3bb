/* The entries about the present. Each is owed only when it has news. */
#pragma once

#include "state/state.h"

/* Owes a status, policy, next-boot and cost entry. */
void announce(State *state, const Report *report, bool with_cost, int64_t now_s);

/* Makes the next announcement repeat the status and the cost, as every start does. */
void announce_again(State *state);

/* Makes it repeat the findings, if there are any, as every boot does. */
void announce_findings_again(State *state);
