/* The probes that there are, and which of them this process can run. */
#pragma once

#include "probe.h"

#define PROBE_TOTAL 27

/* A round is conclusive if the first two are. */
extern const Probe probes[PROBE_TOTAL];

typedef struct Abilities {
    bool shadow_stack;
    bool avx2;
    bool rdrand;
    /* To IBPB and STIBP. One report found a machine slower long after a task had done so. */
    bool may_opt_in;
    bool only_replays;
} Abilities;

Abilities abilities_read(bool may_opt_in);

/* Why the probe must be skipped, or NULL. */
const char *probe_obstacle(const Probe *probe, const Abilities *abilities);

/* Closes the descriptors and reaps the partner. */
void fixture_release(const Fixture *fixture);
