/* What a command line asks of each protection, by the kernel's rules of precedence. No status line is
 * consulted, so this also serves for a boot that has not happened yet. */
#pragma once

#include "assess/names.h"
#include "machine/cmdline.h"
#include "machine/cpu.h"

/* How the kernel reads one parameter. */
typedef struct Reading {
    const Parameter *parameter;
    const ParameterInfo *known; /* NULL for a misspelt name */
    Stance stance;
    unsigned vectors; /* for mitigations=: those that it leaves on */
    bool stops_smt;
    bool accepted;
    bool depends_on_version; /* another kernel, or a backport, would decide `accepted` the other way */
    char rejection[192];
} Reading;

typedef LIST(Reading) Readings;

static inline void readings_clear(Readings *readings) {
    LIST_CLEAR(readings);
}

void readings_make(const Knowledge *knowledge, const Parameters *parameters, const Cpu *cpu, int version,
                   Readings *ret);

typedef struct Setting {
    Stance stance;
    const Parameter *by; /* NULL for the default */
} Setting;

typedef struct Settings {
    Setting of[PROTECTION_LIMIT];
} Settings;

/* The reading that wins among those that name this protection, or NULL. */
const Reading *readings_winner(const Readings *readings, ProtectionId id, int version);

/* Applies the winners, and what they imply for other protections. */
Settings settings_resolve(const Knowledge *knowledge, const Reading *const winners[PROTECTION_LIMIT],
                          const Readings *readings, const Cpu *cpu, int version);

/* All three steps at once. The result points into the parameters. */
Settings settings_predict(const Knowledge *knowledge, const Parameters *parameters, const Cpu *cpu,
                          int version);
