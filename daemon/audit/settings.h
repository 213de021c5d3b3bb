/* What a command line asks of each control, by the kernel's rules of precedence. No status line is
 * consulted, so this also serves for a boot that has not happened yet. */
#pragma once

#include "audit/cmdline.h"
#include "audit/controls.h"

/* How the kernel reads one parameter. */
typedef struct Reading {
    const Parameter *parameter;
    const Switch *known; /* NULL for a misspelt name */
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

void readings_make(const Parameters *parameters, const Cpu *cpu, int version, Readings *ret);

typedef struct Setting {
    Stance stance;
    const Parameter *by; /* NULL for the default */
} Setting;

typedef struct Settings {
    Setting of[CONTROL_COUNT];
} Settings;

/* The reading that wins among those that name this control, or NULL. */
const Reading *readings_winner(const Readings *readings, Control control, int version);

/* Applies the winners, and what they imply for other controls. */
Settings settings_resolve(const Reading *const winners[CONTROL_COUNT], const Readings *readings,
                          const Cpu *cpu, int version);

/* All three steps at once. The result points into the parameters. */
Settings settings_predict(const Parameters *parameters, const Cpu *cpu, int version);
