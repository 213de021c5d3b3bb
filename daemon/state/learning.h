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

/* For the same machine. Within a boot, an Arm machine keeps its signature whichever cores are online. */
void identity_keep_cpu(const Snapshot *saved, Snapshot *now);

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
