/* The latest state of each host of a fleet, kept small: hosts that are alike share one group. */
#pragma once

#include "audit/alert.h"
#include "cost/estimate.h"

typedef struct FleetHost FleetHost;
typedef LIST(const FleetHost *) HostList;

/* Hosts with the same CPU, kernel, microcode and protection. */
typedef struct Group {
    uint64_t key;
    Assessment assessment; /* of its first host */
    char *cpu;
    const char *cpu_key; /* shared: name and signature */
    HostList hosts;      /* set by fleet_settle() */
} Group;

/* All strings from here on are shared and owned by the fleet, so equal ones have equal addresses. */
typedef struct HostAlert {
    Severity severity;
    const char *cause;
    const char *flaws;
    int64_t time_s;
} HostAlert;

typedef struct HostFinding {
    const char *name;
    const char *action;
    Severity severity;
    Remedy remedy;
    FindingKind kind;
    bool waived;
} HostFinding;

typedef struct HostWaiver {
    const char *name;
    const char *reason;
    const char *until;
} HostWaiver;

struct FleetHost {
    const char *key; /* the machine id if there is one: never shown */
    const char *name;
    int64_t time_us;
    size_t source; /* the number of the file that it came from */
    Group *group;
    LIST(HostAlert) alerts;
    LIST(HostFinding) findings;
    LIST(HostWaiver) waivers;
    const char *next_boot_cause; /* NULL unless the next boot is weaker */
    Figure desktop;
    bool cost_is_lower_bound;
};

typedef struct Fleet {
    const Knowledge *knowledge;
    LIST(FleetHost *) hosts;
    LIST(Group *) groups;
    Strings skipped;
    void *host_index; /* these four are tsearch() trees */
    void *group_index;
    void *wording_index;
    void *strings;
} Fleet;

void fleet_clear(Fleet *fleet);

/* A cleaned copy that lives as long as the fleet. */
const char *fleet_share(Fleet *fleet, const char *string);

const FleetHost *fleet_find_host(const Fleet *fleet, const char *key);

typedef struct Arrival {
    const char *fallback_name; /* for a document that names no host */
    int64_t time_us;
    size_t source;
} Arrival;

/* Takes a `status --json` document, unless a later one of that host is known. */
int fleet_add(Fleet *fleet, Json *document, const Arrival *arrival, Error *error);

/* Once all is read: sorts hosts by name, and groups by CPU and then size. Drops groups left empty. */
void fleet_settle(Fleet *fleet);

Severity host_severity(const FleetHost *host);
