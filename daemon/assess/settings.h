/* What a command line asks of each protection, by what the flaw files say of it. That is all there is to
 * know on most architectures, and for a flaw that the x86 rules do not have; rules.h adds those. */
#pragma once

#include "assess/readings.h"

typedef struct Setting {
    Stance stance;
    const Parameter *by; /* NULL for the default */
} Setting;

typedef struct Settings {
    Setting of[PROTECTION_LIMIT];
} Settings;

/* The reading that wins among those that name this protection, or NULL. */
const Reading *readings_winner(const Readings *readings, ProtectionId id);

Umbrella readings_umbrella(const Readings *readings, const Cpu *cpu, int version);

/* The result points into the parameters. */
Settings settings_resolve(const Knowledge *knowledge, const Readings *readings, const Cpu *cpu, int version);
