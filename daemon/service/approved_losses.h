/* An approval lasts as long as its waiver. A loss that a waiver with an end date approved is remembered,
 * and becomes an alert if it still stands when that date has passed. So a clock that was behind at boot,
 * and made an expired waiver look valid, swallows nothing. */
#pragma once

#include "state/state.h"

/* For the diff between `before` and the state's assessment, after waivers_approve(). */
void approved_losses_note(State *state, const Waivers *waivers, const Assessment *before, const Diff *diff);

/* Forgets those that are undone or whose waiver was taken out, and raises those whose waiver has expired. */
void approved_losses_review(State *state, const Waivers *waivers, const Findings *findings);
