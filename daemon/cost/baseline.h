/* Baseline files: one CPU, measured with and without mitigations. docs/cost.md has the format. */
#pragma once

#include "cost/rounds.h"

#define BASELINE_LIMIT_FILES 256
#define BASELINE_LIMIT_RESULTS 2000 /* in one file */
#define BASELINE_LIMIT_RUNS 64

/* The page whose tests make up the headline figure. */
#define DESKTOP_PAGE "ubuntu-2004-desktop"

typedef enum Workload {
    WORKLOAD_DESKTOP, /* not a class of tests, but a basket across them */
    WORKLOAD_SYSCALL,
    WORKLOAD_PROCESS,
    WORKLOAD_NETWORK,
    WORKLOAD_FILEIO,
    WORKLOAD_DATABASE,
    WORKLOAD_BUILD,
    WORKLOAD_BROWSER,
    WORKLOAD_IMAGING,
    WORKLOAD_COMPUTE,
    WORKLOAD_COUNT,
} Workload;

extern const char *const workload_names[WORKLOAD_COUNT];

typedef struct TestResult {
    char *test; /* "CLASS.NAME" */
    Workload class;
    double slowdown;
} TestResult;

/* One state of one machine. Published runs have results; a site's have timings. */
typedef struct BaselineRun {
    char name[96];
    char kernel[72];
    char *source;
    char *sandbox;
    bool has_mechanisms;
    MechanismSet mechanisms;
    LIST(TestResult) results;
    Timings timings;
} BaselineRun;

typedef struct Baseline {
    char name[128]; /* stands in the CPU's name */
    Signature cpu;
    char *path;
    LIST(BaselineRun) runs;
} Baseline;

typedef LIST(Baseline) Baselines;

void baselines_clear(Baselines *baselines);
#define AUTO_BASELINES CLEANUP(baselines_clear)

/* A file with any problem is left out whole; the others are still read. */
void baselines_add_text(Baselines *baselines, const char *path, char *text, Strings *problems);
void baselines_add_folder(Baselines *baselines, const char *folder, bool must_exist, Strings *problems);

bool baseline_is_for(const Baseline *baseline, const Cpu *cpu);
char *baseline_sources(const Baseline *baseline);

/* The geometric mean over a run's results in a class, or over all with WORKLOAD_COUNT. NaN if it has none. */
double run_slowdown(const BaselineRun *run, Workload class);

/* A baseline file with a run for each set of mechanisms that these rounds saw; NULL without rounds. */
char *baseline_export(const Cpu *cpu, const Rounds *rounds);
