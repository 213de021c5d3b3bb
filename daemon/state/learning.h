/* Learning is not an event. When a new release or flaw file judges an unchanged machine differently, no
 * alert is lost, no probe round is disowned, and no parameter counts as new. */
#pragma once

#include "state/state.h"

/* `rejudged` names the flaws whose verdict is not the stored one. */
void learning_keep_alerts(State *state, const Strings *rejudged);

/* Takes the mechanisms that the stored snapshot was then thought to run; NULL if they were not stored. */
void learning_keep_rounds(State *state, const MechanismSet *mechanisms_then);

/* Before a fresh snapshot is compared with the state's: gives that one the parameters which it would have
 * had, if today's flaw files had been there when it was read. */
void learning_align_parameters(State *state, const Snapshot *fresh);
void learning_note_known_parameters(State *state);

/* Lets a running service go over to other knowledge, as a restart would. */
void state_relearn(State *state, const Knowledge *knowledge);
