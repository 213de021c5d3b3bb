/* The names of what runs to mitigate a flaw and costs time. Flaw files say which of them a line implies,
 * and cost/ has their prices. */
#pragma once

#include "base/error.h"
#include "base/text.h"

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

extern const char *const mechanism_names[MECHANISM_COUNT];

void mechanisms_names(MechanismSet set, Strings *ret);
char *mechanisms_format(MechanismSet set, const char *separator);
int mechanisms_parse(const char *names, MechanismSet *ret, Error *error);
