/* The techniques that cost time, and which of them a snapshot shows to be running. */
#pragma once

#include "audit/snapshot.h"
#include "cost/probes.h"

typedef enum Mechanism {
    MECHANISM_PTI,
    MECHANISM_VERW,
    MECHANISM_VERW_TSA,
    MECHANISM_VERW_RFDS,
    MECHANISM_VERW_ATTEMPTED,
    MECHANISM_BHB_LOOP,
    MECHANISM_RETPOLINES,
    MECHANISM_RETPOLINES_AMD,
    MECHANISM_LFENCE,
    MECHANISM_EIBRS,
    MECHANISM_IBRS,
    MECHANISM_STUFFING,
    MECHANISM_SAFE_RET,
    MECHANISM_SSBD_SECCOMP,
    MECHANISM_STIBP_SECCOMP,
    MECHANISM_SMT_OFF,
    MECHANISM_BARRIERS,
    MECHANISM_RSB_FILL,
    MECHANISM_IBPB_ON_REQUEST,
    MECHANISM_SSBD_ON_REQUEST,
    MECHANISM_RETURN_THUNK,
    MECHANISM_ITS_THUNKS,
    MECHANISM_BHI_DIS_S,
    MECHANISM_IBPB_ALWAYS,
    MECHANISM_IBPB_ENTRY,
    MECHANISM_SSBD_ALWAYS,
    MECHANISM_STIBP_ALWAYS,
    MECHANISM_GDS,
    MECHANISM_NO_AVX,
    MECHANISM_SRBDS,
    MECHANISM_GUESTS,
    MECHANISM_OTHER,
    MECHANISM_COUNT,
} Mechanism;

typedef uint64_t MechanismSet;
#define MECHANISM_BIT(mechanism) ((MechanismSet)1 << (mechanism))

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
    const char *name;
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

/* If `others` is given, it receives the flaws whose technique counts as MECHANISM_OTHER. */
MechanismSet mechanisms_active(const Snapshot *snapshot, Strings *others);

/* Without those that cannot tell two measured states apart. */
MechanismSet mechanisms_comparable(MechanismSet set);

void mechanisms_names(MechanismSet set, Strings *ret);
char *mechanisms_format(MechanismSet set, const char *separator);
int mechanisms_parse(const char *names, MechanismSet *ret, Error *error);
