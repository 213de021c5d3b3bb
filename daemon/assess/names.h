/* The names from the flaw files that the kernel's rules use. Loading refuses a file that lacks one. */
#pragma once

#include "knowledge/load.h"

/* The first values of ProtectionId. */
enum {
    PROTECTION_ALL, /* mitigations= */
    PROTECTION_UNLISTED,
    PROTECTION_SMT,
    PROTECTION_MICROCODE,
    PROTECTION_CPUID,
    PROTECTION_SPECTRE_V1,
    PROTECTION_SPECTRE_V2,
    PROTECTION_BHI,
    PROTECTION_SPECTRE_V2_USER,
    PROTECTION_EBPF,
    PROTECTION_PTI,
    PROTECTION_MDS,
    PROTECTION_STORE_BYPASS,
    PROTECTION_L1TF,
    PROTECTION_HUGE_PAGES,
    PROTECTION_TSX,
    PROTECTION_RETBLEED,
    PROTECTION_SRSO,
    PROTECTION_VMSCAPE,
    PROTECTION_NAMED_COUNT,
};

#define PART_SMT "SMT"
#define PART_STIBP "STIBP"
#define PART_IBPB "IBPB"
#define PART_BHI "BHI"
#define PART_PBRSB "PBRSB-eIBRS"
#define PART_EBPF "eBPF"
#define PART_VMX "VMX"
#define PART_MODULE "module"
#define PART_SECCOMP "seccomp"

#define TECHNIQUE_NO_TSX "no TSX"

/* For knowledge_load(). */
extern const RuleNames rule_names;
