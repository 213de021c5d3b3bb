/* Reads baseline files, and writes this machine's rounds as one. */
#pragma once

#include "cost/baseline.h"
#include "cost/rounds.h"

#define BASELINE_LIMIT_FILES 256
#define BASELINE_LIMIT_RESULTS 2000 /* in one file */
#define BASELINE_LIMIT_RUNS 64

typedef enum BaselineScope {
    SCOPE_SHARED, /* its files calibrate the model for every CPU; the folder must exist */
    SCOPE_SITE,
} BaselineScope;

/* A file with any problem is left out whole; the others are still read. */
void baselines_add_text(Baselines *baselines, const char *path, char *text, BaselineScope scope,
                        Strings *problems);

/* The shared baselines are those of `own_folder` and its families/, or without one the built-in ones. So are
 * the families, where that folder has none. */
void baselines_load(Baselines *baselines, const char *own_folder, const char *site_folder, Strings *problems);

/* All that stands before the runs in a site's file for this CPU. */
void baseline_begin_text(Text *text, const Cpu *cpu, const char *remark);

/* A file with a run for each set of mechanisms that these rounds saw; NULL without rounds. */
char *baseline_export(const Cpu *cpu, const Rounds *rounds);
