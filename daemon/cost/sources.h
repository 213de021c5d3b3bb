/* Which runs count for one CPU, and the model that they give.
 *
 * The shared baselines count everywhere. A site's count on their own CPU only, and only if they can be
 * true. */
#pragma once

#include "cost/model.h"
#include "cost/site.h"

typedef struct Sources {
    Model model;
    Lessons own; /* the runs with results for this very model */
    RunList left_out;
    Strings reasons;    /* one for each of those */
    Strings site_files; /* whose results count */
} Sources;

void sources_clear(Sources *sources);

/* The result points into the baselines. */
void sources_gather(const Baselines *baselines, const Cpu *cpu, Sources *ret);
