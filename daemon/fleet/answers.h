/* The questions that an admin asks of a fleet. Each answer is a list of rows, worst first, and each row
 * is something that a set of hosts have in common. */
#pragma once

#include "fleet/fleet.h"

typedef struct Row {
    const char *subject; /* shared strings; together they are the row's identity */
    const char *detail;
    const char *note;
    Severity severity;
    Remedy remedy;
    Strings flaws;
    HostList hosts;
} Row;

typedef LIST(Row) Rows;

typedef struct CostRow {
    const char *cpu;
    size_t host_count;
    Range slowdown; /* the medians over those hosts */
    Evidence evidence;
    bool is_lower_bound;
} CostRow;

typedef struct Answers {
    Rows alerts;    /* subject: the update */
    Rows next_boot; /* subject: the update */
    Rows todo;      /* subject: the action; detail: the CPU, where it matters */
    Rows weaker;    /* subject: the CPU; detail: the kernel */
    Rows waivers;   /* subject: the name; detail: the reason; note: its end */
    LIST(CostRow) costs;
    HostList silent;
    size_t tally[SEVERITY_COUNT];
    int64_t now_s;
    int64_t silent_after_s;
} Answers;

void answers_make(Fleet *fleet, int64_t now_s, int64_t silent_after_s, Answers *ret);
void answers_clear(Answers *answers);

bool host_is_silent(const FleetHost *host, const Answers *answers);

typedef enum Exposure {
    EXPOSURE_OPEN,
    EXPOSURE_PARTLY_OPEN,
    EXPOSURE_LIKELY_UNREPORTED,
    EXPOSURE_UNREPORTED,
    EXPOSURE_UNKNOWN,
    EXPOSURE_SAFE,
    EXPOSURE_COUNT,
} Exposure;

/* To a file, or to one part of its line if the name or CVE means that. */
Exposure group_exposure(const Group *group, const char *query);

/* Every file that any host reports with something to say, and every flaw that one likely hides. */
void fleet_flaws(const Fleet *fleet, Strings *ret);
