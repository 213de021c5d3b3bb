/* How one version of the kernel reads each parameter, taken by itself. */
#pragma once

#include "kernel/protections.h"
#include "knowledge/flaw.h"
#include "machine/cmdline.h"
#include "machine/cpu.h"

/* What mitigations= comes to, however often it is given. The source is the end of kernel/cpu.c. */

#define VECTORS_SINCE KERNEL_VERSION_OF(6, 17, 0)

/* The four of Vector, and the one between sibling threads. */
#define VECTOR_CROSS_THREAD (VECTOR_ANY + 1U)
#define VECTOR_COUNT 5

typedef struct Umbrella {
    const Parameter *by;    /* the last that said off, auto or auto,nosmt */
    bool off;               /* and whether it said off */
    bool says_nosmt;        /* or auto,nosmt */
    const Parameter *nosmt; /* the one that lets SMT be switched off where a flaw needs that */
    const Parameter *closed_by[VECTOR_COUNT];
} Umbrella;

typedef enum UmbrellaSyntax {
    UMBRELLA_TAKEN,
    UMBRELLA_TOO_NEW,     /* only kernels with attack vectors take it */
    UMBRELLA_NEEDS_COMMA, /* a vector stands first */
    UMBRELLA_UNKNOWN,     /* words before the first unknown one may still count */
} UmbrellaSyntax;

typedef struct ParsedParameter ParsedParameter;

/* Takes one more mitigations= into account. Only x86 has attack vectors. */
UmbrellaSyntax umbrella_add(Umbrella *umbrella, const ParsedParameter *parsed, int version, bool has_vectors);

/* The parameter that closed the last of these vectors; NULL while one of them is still defended. */
const Parameter *umbrella_closer(const Umbrella *umbrella, unsigned vectors);

/* Off if no vector is defended, narrow if some are not, and the default without any mitigations=. */
Level umbrella_level(const Umbrella *umbrella);

/* The one parameter that best stands for that. */
const Parameter *umbrella_decider(const Umbrella *umbrella);

struct ParsedParameter {
    const Parameter *parameter;
    const ParameterInfo *known; /* NULL for a misspelt name */
    char value[128];            /* with the usual word in place of one that means the same */
    Level level;
    bool stops_smt;
    bool is_looked_at;     /* the kernel gets as far as its value */
    bool accepted;         /* and takes that */
    bool is_outside_rules; /* what it does lies outside the rules: no kernel that they know has the value */
    bool did_not_take;     /* the status lines are as they would be without it */
    char rejection[192];
};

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
