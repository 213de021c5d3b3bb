/* An approval lasts as long as its waiver. A loss that a waiver with an end date approved is remembered,
 * and becomes an alert if it still stands when that date has passed. So a clock that was behind at boot,
 * and made an expired waiver look valid, swallows nothing. If it was the clock that made a valid waiver
 * look expired, the alert is taken back when the clock returns. */
#pragma once

#include "state/state.h"

/* For the diff between `before` and the state's assessment, after waivers_approve(). */
void approved_losses_note(State *state, const Waivers *waivers, const Assessment *before, const Diff *diff);

/* For the latest alert, which that diff has just raised: notes what a waiver that has expired since `before`
 * would have approved of it. */
void approved_losses_note_lapsed(State *state, const Waivers *waivers, const Assessment *before);

/* Forgets those that are undone or whose waiver was taken out, and raises those whose waiver has expired. */
void approved_losses_review(State *state, const Policy *policy, int64_t previous_audit_s,
                            const Findings *findings);
