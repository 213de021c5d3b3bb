#include "assess/names.h"

static const RuleName protections[PROTECTION_NAMED_COUNT] = {
    [PROTECTION_ALL] = {FLAW_COMMON, "all"},
    [PROTECTION_UNLISTED] = {FLAW_COMMON, "unlisted"},
    [PROTECTION_SMT] = {FLAW_COMMON, "smt"},
    [PROTECTION_MICROCODE] = {FLAW_COMMON, "microcode"},
    [PROTECTION_CPUID] = {FLAW_COMMON, "cpuid"},
    [PROTECTION_SPECTRE_V1] = {"spectre_v1", "spectre_v1"},
    [PROTECTION_SPECTRE_V2] = {"spectre_v2", "spectre_v2"},
    [PROTECTION_SPECTRE_V2_USER] = {"spectre_v2", "spectre_v2_user"},
    [PROTECTION_BHI] = {"spectre_v2", "bhi"},
    [PROTECTION_EBPF] = {"spectre_v2", "ebpf"},
    [PROTECTION_PTI] = {"meltdown", "pti"},
    [PROTECTION_MDS] = {"mds", "mds"},
    [PROTECTION_STORE_BYPASS] = {"spec_store_bypass", "spec_store_bypass"},
    [PROTECTION_L1TF] = {"l1tf", "l1tf"},
    [PROTECTION_HUGE_PAGES] = {"itlb_multihit", "itlb_multihit"},
    [PROTECTION_TSX] = {"tsx_async_abort", "tsx"},
    [PROTECTION_RETBLEED] = {"retbleed", "retbleed"},
    [PROTECTION_VMSCAPE] = {"vmscape", "vmscape"},
    [PROTECTION_SRSO] = {"spec_rstack_overflow", "spec_rstack_overflow"},
};

static const RuleName parts[] = {
    {FLAW_COMMON, PART_SMT},    {"spectre_v2", PART_STIBP},
    {"spectre_v2", PART_IBPB},  {"spectre_v2", PART_BHI},
    {"spectre_v2", PART_PBRSB}, {"spectre_v2", PART_EBPF},
    {"l1tf", PART_VMX},         {"tsx_async_abort", PART_MAIN, TECHNIQUE_NO_TSX},
};

const RuleNames rule_names = {protections, ELEMENTS(protections), parts, ELEMENTS(parts)};
