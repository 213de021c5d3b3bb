/* An alert is a change for the worse that stays open until it is undone or acknowledged. */
#pragma once

#include "audit/policy.h"

typedef struct AlertItem {
    char name[64];
    char *before;  /* the line, or the microcode revision, to get back to */
    Strings parts; /* those of it that fell */
} AlertItem;

typedef struct Alert {
    char id[20];
    Severity severity;
    int64_t time_s;
    Tristate smt_before;
    char kernel[72];
    char cause[16];
    char *cause_text;
    char *message;
    LIST(AlertItem) items;
} Alert;

typedef LIST(Alert) Alerts;

void alert_clear(Alert *alert);
void alerts_clear(Alerts *alerts);

/* Takes the changes of the diff's worst severity. The caller adds the id and the message. */
Alert alert_from_diff(const Diff *diff, const Snapshot *before, const Snapshot *after);

/* A weakening is over when every line is as good as before; an exposure, when policy no longer minds. */
bool alert_is_over(const Alert *alert, const Snapshot *now, const Findings *findings);

/* Returns whether the alert named this flaw. */
bool alert_drop_item(Alert *alert, const char *name);
char *alert_names(const Alert *alert);

/* Names an update alike on every machine that got it, whichever kernel each came from. */
char *update_name(const char *cause, const char *kernel, const char *cause_text);

void alerts_to_json(const Alerts *alerts, Json *array);
int alerts_from_json(Json *array, Alerts *alerts, Error *error);
