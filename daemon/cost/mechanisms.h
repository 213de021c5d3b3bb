/* How each mechanism enters the cost, and which probe prices it. The prices are in the baseline files. */
#pragma once

#include "cost/counts.h"
#include "knowledge/mechanisms.h"

typedef enum Role {
    ROLE_KERNEL,       /* charges the kernel's events */
    ROLE_PROGRAMS,     /* slows every program's own code too, which no kernel operation shows */
    ROLE_SANDBOX,      /* forced on sandboxed tasks; fitted for browsers */
    ROLE_SMT,          /* fitted from the one page that has it */
    ROLE_ON_REQUEST,   /* paid only by tasks that ask for it */
    ROLE_GUESTS,       /* paid only while a guest runs */
    ROLE_INSTRUCTIONS, /* paid only by code that uses one instruction */
    ROLE_COUNT,
} Role;

/* A price is one probe's time less another's, over the events in it. */
typedef struct Replay {
    unsigned events; /* 0 if no probe prices it */
    ProbeId probe;
    ProbeId less;     /* PROBE_COUNT for none */
    bool may_miss;    /* user space may not get the effect, so a price below the listed range shows nothing */
    double in_kernel; /* how many times the replay's price the kernel was seen to pay; 0 if never compared */
} Replay;

typedef struct MechanismInfo {
    const char *title;
    Role role;
    KernelEvent event; /* on which most of it is paid */
    Replay replay;
    const char *per; /* in place of the event, for a role that has none */
    /* Comes and goes with other mechanisms or with KVM, and so cannot tell two measured states apart. Stored
     * probe rounds leave these out, so the set must stay as it is. */
    bool incidental;
} MechanismInfo;

extern const MechanismInfo mechanism_infos[MECHANISM_COUNT];

#define FOREACH_MECHANISM(mechanism, set)                                               \
    for (Mechanism mechanism = mechanism_from((set), 0); (mechanism) < MECHANISM_COUNT; \
         (mechanism) = mechanism_from((set), (mechanism) + 1))

/* MECHANISM_COUNT if the set has no more. */
Mechanism mechanism_from(MechanismSet set, Mechanism first);

const char *mechanism_per(Mechanism mechanism);

MechanismSet mechanisms_in_role(MechanismSet set, Role role);

/* Without the incidental ones. */
MechanismSet mechanisms_comparable(MechanismSet set);

/* "safe RET, retpolines and buffer clearing" */
char *mechanisms_titles(MechanismSet set);
