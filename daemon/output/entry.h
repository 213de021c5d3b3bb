/* Journal entries: a message that reads well alone, and the same facts as MITAUDIT_* fields. */
#pragma once

#include <syslog.h>

#include "base/events.h"
#include "output/report.h"

/* Fields as "NAME=value". */
typedef Strings Entry;

Entry entry_new(Event event, int priority, const char *message);

/* Adds MITAUDIT_NAME, unless the value is empty. */
void entry_add(Entry *entry, const char *name, const char *value);

const char *entry_get(const Entry *entry, const char *field);
int entry_priority(const Entry *entry);

Entry entry_for_status(const Report *report);
Entry entry_for_policy(const Report *report);
Entry entry_for_cost(const Report *report);
Entry entry_for_step(const Step *step);
/* `stays_open` says whether its alert does. */
Entry entry_for_change(const Diff *diff, const CostShift *cost, bool stays_open);
/* With the fields and the priority of a `change` entry. `cost` may be NULL. */
Entry entry_for_diff(Event event, const char *message, const Diff *diff, const CostShift *cost);
Entry entry_for_next_boot(const NextBoot *next);
