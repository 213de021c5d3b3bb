/* How one version of the kernel reads each parameter, taken by itself. */
#pragma once

#include "assess/names.h"
#include "assess/umbrella.h"
#include "machine/cpu.h"

typedef struct Reading {
    const Parameter *parameter;
    const ParameterInfo *known; /* NULL for a misspelt name */
    Stance stance;
    bool stops_smt;
    bool is_parsed;    /* the kernel gets as far as its value */
    bool accepted;     /* and takes that */
    bool is_foreign;   /* what it does lies outside the rules: no kernel that they know has the value */
    bool did_not_take; /* the status lines are as they would be without it */
    char rejection[192];
} Reading;

typedef LIST(Reading) Readings;

static inline void readings_clear(Readings *readings) {
    LIST_CLEAR(readings);
}

Readings readings_make(const Knowledge *knowledge, const Parameters *parameters, const Cpu *cpu, int version);

PRINTF_LIKE(2) void reading_reject(Reading *reading, const char *format, ...);
void reading_mark_not_taken(Reading *reading);

static inline bool reading_is_for(const Reading *reading, ProtectionId id) {
    return reading->known && reading->known->protection_id == id;
}

/* Some captures do not tell their architecture. */
static inline bool cpu_may_be_x86(const Cpu *cpu) {
    return cpu->architecture == ARCHITECTURE_X86 || cpu->architecture == ARCHITECTURE_UNKNOWN;
}
