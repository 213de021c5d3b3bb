/* The CPU time of the running services and applications, from their cgroups.
 *
 * The names tell what people run. They are for the one who asks, and must never be stored or logged. */
#pragma once

#include "base/text.h"

#define CGROUP_LIMIT 8192
#define CGROUP_DEPTH_LIMIT 12

typedef struct UnitUse {
    char name[128];
    double user_s; /* since it started */
    double system_s;
} UnitUse;

typedef LIST(UnitUse) UnitUses;

/* Those of one name are summed, across users and launches. A root of NULL is the running machine. Returns
 * false if a limit has left some out. */
bool units_read(const char *root, UnitUses *ret);

/* A service's own name, an application's id, or a scope's name without what makes it unique. */
char *unit_common_name(const char *unit);
