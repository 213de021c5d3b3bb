/* What other boot parameters would do to this machine's protection and cost, without a reboot. */
#pragma once

#include "boot/next_boot.h"
#include "cost/observed.h"

/* The machine as it runs. */
typedef struct Present {
    const Assessment *assessment;
    const BuildOptions *build;
    const Policy *policy;
    const Baselines *baselines;
    const Estimate *estimate;
} Present;

/* It points into itself and into the present, and must not be moved. */
typedef struct WhatIf {
    char *added;        /* the mitigation parameters among those that were asked about */
    size_t first_added; /* their place among the predicted ones */
    BootEntry entry;
    NextBoot boot;
    Estimate estimate;
} WhatIf;

void what_if_clear(WhatIf *what_if);

/* Adds the parameters after the running ones. Fails if none of them concerns a mitigation. */
int what_if_make(const Present *present, const char *parameters, WhatIf *ret, Error *error);

/* A technique that is certain to protect this machine no less by the kernel's account, for clearly less. */
typedef struct Alternative {
    char parameters[160]; /* empty if there is none */
    const char *caveat;
    Figure desktop;
} Alternative;

Alternative alternative_find(const Present *present);
