/* Whether to act on a machine, and how. `check`, `status`, the journal and systemctl all show this. */
#pragma once

#include "output/sentences.h"

/* The values are `check`'s exit statuses. */
typedef enum Health {
    HEALTH_OK,
    HEALTH_WARNING,
    HEALTH_CRITICAL,
    HEALTH_UNKNOWN,
    HEALTH_COUNT,
} Health;

extern const char *const health_names[HEALTH_COUNT];
/* The few words that open every summary. */
extern const char *const health_leads[HEALTH_COUNT];

/* One thing to do, however many flaws it mends. */
typedef struct Task {
    Health health;
    char *problem; /* a sentence each */
    char *action;
} Task;

typedef LIST(Task) Tasks;

void tasks_clear(Tasks *tasks);

/* The worst first, which also gives the machine's health. */
Health tasks_find(const Report *report, Detail detail, Tasks *ret);
Health report_health(const Report *report);

/* In at most SUMMARY_LIMIT bytes. */
char *summary_sentence(const Report *report);

/* For the `policy` event. */
char *findings_sentence(const Knowledge *knowledge, const Findings *findings, const Strings *expiry_notes);
