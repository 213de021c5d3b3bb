/* Which mitigations an x86 kernel chooses: a CPU, a kernel and parameters go in, and one choice for each
 * subject comes out. No status line is consulted, so this also serves for a boot that has not happened.
 *
 * The rules follow arch/x86/kernel/cpu/bugs.c, tsx.c and mm/pti.c as of 6.1, 6.12, 7.2 and 7.3. Where the
 * kernels between those changed was found by booting them: see ./dev oracle. */
#pragma once

#include "assess/umbrella.h"

#define LINUX(major, minor) KERNEL_VERSION_OF(major, minor, 0)

/* The first series that the rules have not been checked against. */
#define X86_RULES_END LINUX(7, 4)

/* Older kernels have other words for SRSO, and add ", no microcode" to any of them. */
#define SRSO_REWORDED LINUX(6, 5)

/* What the kernel decides about. Most are one flaw; some are one field of a flaw's line. */
typedef enum Subject {
    SUBJECT_SMT,
    SUBJECT_TSX, /* "on" is the protection: TSX is disabled */
    SUBJECT_PTI,
    SUBJECT_V1,
    SUBJECT_V2,
    SUBJECT_EBPF,
    SUBJECT_RETBLEED,
    SUBJECT_IBPB,
    SUBJECT_STIBP,
    SUBJECT_FIRMWARE_IBRS,
    SUBJECT_RSB,
    SUBJECT_PBRSB,
    SUBJECT_BHI,
    SUBJECT_SSB,
    SUBJECT_L1TF,
    SUBJECT_EPT,
    SUBJECT_GUEST_FLUSH,
    SUBJECT_HUGE_PAGES,
    SUBJECT_MDS,
    SUBJECT_TAA,
    SUBJECT_MMIO,
    SUBJECT_RFDS,
    SUBJECT_SRBDS,
    SUBJECT_SRSO,
    SUBJECT_GDS,
    SUBJECT_ITS,
    SUBJECT_TSA,
    SUBJECT_VMSCAPE,
    SUBJECT_COUNT,
} Subject;

/* What a parameter asks for, or what the kernel chooses. */
typedef enum Mode {
    MODE_AUTO,    /* left to the kernel; among what the lines show, not shown */
    MODE_FOREIGN, /* shown, but none of these */
    MODE_UNAFFECTED,
    MODE_OFF,
    MODE_ON, /* the subject's usual technique */
    MODE_FORCED,
    MODE_UNAVAILABLE, /* the CPU lacks the control */
    MODE_NO_MICROCODE,
    MODE_ON_WITHOUT_MICROCODE,
    MODE_MICROCODE_ONLY,
    MODE_UP_TO_HOST,
    MODE_LOCKED,
    MODE_NOT_NEEDED,
    MODE_NO_TSX,
    MODE_NO_SMT,
    MODE_NO_EPT,
    MODE_RETPOLINE,
    MODE_LFENCE,
    MODE_IBRS,
    MODE_EIBRS,
    MODE_EIBRS_RETPOLINE,
    MODE_EIBRS_LFENCE,
    MODE_UNTRAIN,
    MODE_STUFF,
    MODE_IBPB,
    MODE_IBPB_ON_SWITCH,
    MODE_HARDWARE,
    MODE_CONDITIONAL,
    MODE_SECCOMP,
    MODE_ALWAYS,
    MODE_USER_ONLY,
    MODE_GUESTS_ONLY,
} Mode;

typedef enum Fact {
    FACT_INTEL,
    FACT_AMD, /* or Hygon */
    FACT_BEFORE_ZEN3,
    FACT_GUEST,
    FACT_SMT,
    FACT_IBRS,
    FACT_EIBRS, /* on AMD, automatic IBRS */
    FACT_IBPB,
    FACT_STIBP,
    FACT_PREFERS_STIBP,
    FACT_SSBD,
    FACT_BHI_CONTROL,
    FACT_RETURNS_USE_HISTORY, /* Intel's RRSBA, with no control for it: retpolines do not stop BHI */
    FACT_TSX,
    FACT_TSX_CONTROL,
    FACT_STORE_BUFFER_ONLY, /* MDS, but not between threads */
    FACT_MDS_MICROCODE,
    FACT_TAA_MICROCODE,
    FACT_MMIO_MICROCODE,
    FACT_RFDS_MICROCODE,
    FACT_SRBDS_MICROCODE,
    FACT_SRBDS_NEEDS_TSX,
    FACT_GDS_MICROCODE,
    FACT_GDS_LOCKED,
    FACT_TSA_MICROCODE,
    FACT_SRSO_MICROCODE,
    FACT_SRSO_SPARES_KERNEL,
    FACT_SRSO_SPARES_HOST,
    FACT_SRSO_CONTROL,
    FACT_ITS_SPARES_HOST,
    FACT_HOST_FLUSHES,

    /* Habits that older kernels have and that stable branches dropped at different times. */
    FACT_SECCOMP_BY_DEFAULT,
    FACT_FILLS_RSB_UNDER_EIBRS,

    /* Set after boot, by a sysctl, a module option or a unit, and taken to be set again. */
    FACT_SMT_SET_OFF,
    FACT_SMT_SET_ON,
    FACT_EBPF_SET_ALLOWED,
    FACT_EBPF_SET_FORBIDDEN,
    FACT_EPT_SET_OFF,
    FACT_FLUSH_SET_NEVER,
    FACT_FLUSH_SET_CONDITIONAL,
    FACT_FLUSH_SET_ALWAYS,
    FACT_SPLIT_SET_OFF,
    FACT_SPLIT_SET_ON,
} Fact;

/* The ways in which a kernel's build can differ from a usual distribution's. */
typedef enum Build {
    BUILD_USUAL,
    BUILD_NO_MITIGATIONS,
    BUILD_NO_KVM,
    BUILD_TSX_ON,
    BUILD_GDS_FORCED,
    BUILD_EBPF_ALLOWED,

    /* The code is missing. */
    BUILD_NO_PTI,
    BUILD_NO_RETPOLINE,
    BUILD_NO_RETURN_THUNK,
    BUILD_NO_UNTRAIN,
    BUILD_NO_STUFFING,
    BUILD_NO_IBPB_ENTRY,
    BUILD_NO_IBRS_ENTRY,
    BUILD_NO_SAFE_RET,
    BUILD_NO_ITS,

    /* It is off unless a parameter asks for it. */
    BUILD_V1_OFF,
    BUILD_V2_OFF,
    BUILD_BHI_OFF,
    BUILD_RETBLEED_OFF,
    BUILD_SSB_OFF,
    BUILD_L1TF_OFF,
    BUILD_MDS_OFF,
    BUILD_TAA_OFF,
    BUILD_MMIO_OFF,
    BUILD_RFDS_OFF,
    BUILD_SRBDS_OFF,
    BUILD_GDS_OFF,
    BUILD_TSA_OFF,
    BUILD_VMSCAPE_OFF,
    BUILD_COUNT,
} Build;

#define BIT(index) (UINT64_C(1) << (index))

typedef struct X86Machine {
    uint64_t affected; /* bits of Subject */
    uint64_t facts;    /* bits of Fact */
    uint64_t build;    /* bits of Build */
    int version;
} X86Machine;

typedef struct Decision {
    Mode mode;
    const Parameter *by; /* the parameter that led to it, or NULL */
    Build build;         /* or else the build option */
    Subject kept_by;     /* the subject that holds it on against its own parameter; SUBJECT_SMT for none */
    const char *lacks;   /* why its own parameter came to nothing */
} Decision;

/* The parameters, as one version of the kernel reads them. */
typedef struct X86Requests {
    Umbrella umbrella;
    Decision of[SUBJECT_COUNT];
    const Parameter *nosmt[SUBJECT_COUNT];
    uint64_t declared_affected; /* bits of Subject */
    uint64_t final;             /* bits of Subject: later parameters no longer count */
} X86Requests;

/* Takes in a parameter that the kernel's parser gets to see. The name is the properly spelt one. Returns
 * false for a value that this version does not know. */
bool x86_request(X86Requests *requests, const char *name, const Parameter *parameter, int version);

typedef struct X86Decisions {
    Decision of[SUBJECT_COUNT];
} X86Decisions;

/* AMD's techniques against Retbleed can be forced on other CPUs, where they do not help. */
static inline bool x86_retbleed_is_futile(const X86Machine *machine, Mode mode) {
    return (mode == MODE_UNTRAIN || mode == MODE_IBPB) && !(machine->facts & BIT(FACT_AMD));
}
