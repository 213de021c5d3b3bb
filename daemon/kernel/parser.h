/* How one version of the kernel reads each parameter, taken by itself. */
#pragma once

#include "kernel/protections.h"
#include "kernel/umbrella.h"
#include "machine/cpu.h"

typedef struct ParsedParameter {
    const Parameter *parameter;
    const ParameterInfo *known; /* NULL for a misspelt name */
    const char *value;          /* as the flaw files spell it */
    Level level;
    bool stops_smt;
    bool is_looked_at;     /* the kernel gets as far as its value */
    bool accepted;         /* and takes that */
    bool is_outside_rules; /* what it does lies outside the rules: no kernel that they know has the value */
    bool did_not_take;     /* the status lines are as they would be without it */
    char rejection[192];
} ParsedParameter;

typedef LIST(ParsedParameter) ParsedParameters;

ParsedParameters parameters_parse(const Knowledge *knowledge, const Parameters *parameters, const Cpu *cpu,
                                  int version);

PRINTF_LIKE(2) void parsed_reject(ParsedParameter *parsed, const char *format, ...);
void parsed_mark_not_taken(ParsedParameter *parsed);

static inline bool parsed_is_for(const ParsedParameter *parsed, ProtectionId id) {
    return parsed->known && parsed->known->protection_id == id;
}

/* The one that wins among those that name this protection, or NULL. */
const ParsedParameter *parsed_winner(const ParsedParameters *parameters, ProtectionId id);
Umbrella parsed_umbrella(const ParsedParameters *parameters, const Cpu *cpu, int version);

/* Some captures do not tell their architecture. */
static inline bool cpu_may_be_x86(const Cpu *cpu) {
    return cpu->architecture == ARCHITECTURE_X86 || cpu->architecture == ARCHITECTURE_UNKNOWN;
}
