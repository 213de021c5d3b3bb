/* Learning is not an event. When a new release or flaw file judges an unchanged machine differently, no
 * alert is lost, no probe round is disowned, and no parameter counts as new. */
#pragma once

#include "machine/snapshot.h"
#include "state/state.h"

/* Whether a snapshot is of the machine that the saved one was taken on. In doubt it is, since starting
 * afresh would swallow a loss. */

typedef enum Identity {
    IDENTITY_SAME,
    IDENTITY_NEW_CPU, /* the same system, on another processor */
    IDENTITY_CLONE,   /* another system, which got this one's files with its image */
} Identity;

Identity identity_compare(const Snapshot *saved, const Snapshot *now);

/* `rejudged` names the flaws whose verdict is not the stored one. */
void learning_keep_alerts(State *state, const Strings *rejudged);

/* Takes the mechanisms that the stored snapshot was then thought to run; NULL if they were not stored. */
void learning_keep_rounds(State *state, const MechanismSet *mechanisms_then);

void learning_note_known_parameters(State *state);

/* Lets a running service go over to other knowledge, as a restart would. */
void state_relearn(State *state, const Knowledge *knowledge);

/* Unlike snapshot_same_boot(), it takes two captures without a boot id for one boot. */
bool snapshot_is_new_boot(const Snapshot *before, const Snapshot *now);

/* The one way in for a fresh snapshot, the service's and the verbs' alike. Takes it over, and gives back the
 * assessment that it replaces. */
Identity state_take_snapshot(State *state, const Knowledge *knowledge, Snapshot *snapshot,
                             Assessment *ret_before);
