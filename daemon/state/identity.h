/* Whether a snapshot is of the machine that the saved one was taken on. In doubt it is, since starting
 * afresh would swallow a loss. */
#pragma once

#include "machine/snapshot.h"

typedef enum Identity {
    IDENTITY_SAME,
    IDENTITY_NEW_CPU, /* the same system, on another processor */
    IDENTITY_CLONE,   /* another system, which got this one's files with its image */
} Identity;

Identity identity_compare(const Snapshot *saved, const Snapshot *now);

/* For the same machine. Within a boot, an Arm machine keeps its signature whichever cores are online. */
void identity_keep_cpu(const Snapshot *saved, Snapshot *now);
