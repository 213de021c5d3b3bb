/* The protections that boot parameters switch, and the parameters that switch them. */
#pragma once

#include "audit/cpu.h"

#define KERNEL_VERSION_OF(major, minor, patch) ((major)*1000000 + (minor)*1000 + (patch))

/* 0 if the release does not begin with a version. Vendors backport freely, so a version only decides
 * where no status line can. */
int kernel_version(const char *release);

typedef enum Control {
    CONTROL_ALL, /* mitigations= */
    /* These five are never off for lack of microcode alone, so they tell first what CONTROL_ALL is. */
    CONTROL_V2,
    CONTROL_V1,
    CONTROL_PTI,
    CONTROL_BHI,
    CONTROL_MDS,
    CONTROL_SSB,
    CONTROL_V2_USER,
    CONTROL_L1TF,
    CONTROL_TAA,
    CONTROL_MMIO,
    CONTROL_RFDS,
    CONTROL_SRBDS,
    CONTROL_GDS,
    CONTROL_RETBLEED,
    CONTROL_SRSO,
    CONTROL_ITS,
    CONTROL_TSA,
    CONTROL_VMSCAPE,
    CONTROL_GHOSTWRITE,
    CONTROL_HUGE_PAGES,
    CONTROL_VMENTRY_FLUSH,
    CONTROL_TSX,
    CONTROL_EBPF,
    CONTROL_SMT,
    CONTROL_MICROCODE,
    CONTROL_CPUID,
    CONTROL_TASK_FLUSH,
    CONTROL_SMT_RSB,
    CONTROL_EPT,
    CONTROL_COUNT,
} Control;

/* The attack vectors of Linux 6.17. A protection stays on while any of its vectors is. */
typedef enum Vector {
    VECTOR_USER_KERNEL = 1 << 0,
    VECTOR_USER_USER = 1 << 1,
    VECTOR_GUEST_HOST = 1 << 2,
    VECTOR_GUEST_GUEST = 1 << 3,
    VECTOR_ANY = (1 << 4) - 1,
} Vector;

typedef struct ControlInfo {
    const char *flaw; /* where it shows; NULL if in no single line */
    const char *part;
    unsigned vectors; /* 0: mitigations= leaves it alone */
    bool follows_v2;  /* spectre_v2=off takes it along */
    bool shares_verw; /* stays on while another user of the buffer clearing is */
    bool indirect;    /* the line need not show whether the parameter took */
} ControlInfo;

extern const ControlInfo controls[CONTROL_COUNT];

typedef enum Stance {
    STANCE_DEFAULT,
    STANCE_ON,
    STANCE_NARROW,
    STANCE_OFF,
} Stance;

/* One parameter. Values are separated by spaces, and "*" stands for any. */
typedef struct Switch {
    const char *name;
    Control control;
    unsigned architectures; /* bits of Architecture */
    Stance flag;            /* what it means without a value; STANCE_DEFAULT if it needs one */
    const char *off;
    const char *narrow;
    const char *on;
    int early_until;        /* before this version, x86 reads it with its simpler early parser */
    bool beats_valued_form; /* wins wherever it stands */
    bool yields;            /* to any other parameter for its control */
} Switch;

extern const Switch switches[];
extern const size_t switch_count;

/* Hyphens and underscores are the same in a name. */
bool parameter_names_equal(const char *a, const char *b);
const Switch *switch_by_name(const char *name);

/* The switch that a wrong name was probably meant to be, or NULL. */
const Switch *switch_near(const char *name);

/* The technique that the status line shows if this value took; NULL if it does not tell. */
const char *control_expected_technique(Control control, const char *value);
