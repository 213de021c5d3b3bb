/* What each mechanism is paid on, and its published price. */
#pragma once

#include "assess/assessment.h"
#include "cost/probes.h"

typedef enum Role {
    ROLE_ENTRY,   /* a fixed charge on each kernel entry, in cycles */
    ROLE_BODY,    /* slows the kernel's own work; 1 is what PTI, VERW and retpolines cost together */
    ROLE_SANDBOX, /* forced on sandboxed tasks; fitted for browsers */
    ROLE_SMT,
    ROLE_BUNDLED,         /* ran in the published measurements, so their figures already hold it */
    ROLE_UNPRICED_KERNEL, /* only a site baseline can price it */
    ROLE_UNPRICED_USER,
    ROLE_ELSEWHERE, /* unpriced, and paid only by guests or by single instructions */
} Role;

typedef struct Range {
    double low;
    double mid;
    double high;
} Range;

typedef struct MechanismInfo {
    const char *title;
    const char *per; /* the event on which it is paid */
    Role role;
    Range weight;    /* for ROLE_ENTRY and ROLE_BODY; all 0 where only a probe can tell */
    double cycles;   /* a published price per event, where that is not the weight */
    ProbeId probe;   /* its price is this probe's time, */
    ProbeId less;    /* less this one's, */
    unsigned events; /* over so many events; 0 if no probe prices it */
} MechanismInfo;

extern const MechanismInfo mechanisms[MECHANISM_COUNT];

/* Without those that cannot tell two measured states apart. */
MechanismSet mechanisms_comparable(MechanismSet set);
