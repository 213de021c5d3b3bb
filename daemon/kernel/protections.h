/* The protections that C names. They are the first values of ProtectionId; the flaw files add the rest. */
#pragma once

#include "knowledge/load.h"
#include "status/status.h"

/* Of two that show in one line, the earlier one's parameter is blamed first. */
enum {
    PROTECTION_NONE,
    PROTECTION_ALL, /* mitigations= */
    PROTECTION_UNLISTED,
    PROTECTION_SMT,
    PROTECTION_MICROCODE,
    PROTECTION_CPUID,
    PROTECTION_SPECTRE_V1,
    PROTECTION_SPECTRE_V2,
    PROTECTION_BHI,
    PROTECTION_IBPB,
    PROTECTION_EBPF,
    PROTECTION_STIBP,
    PROTECTION_FIRMWARE_IBRS,
    PROTECTION_RSB,
    PROTECTION_PBRSB,
    PROTECTION_PTI,
    PROTECTION_MDS,
    PROTECTION_SSB,
    PROTECTION_L1TF,
    PROTECTION_GUEST_FLUSH,
    PROTECTION_EPT,
    PROTECTION_HUGE_PAGES,
    PROTECTION_TSX,
    PROTECTION_TAA,
    PROTECTION_MMIO,
    PROTECTION_RFDS,
    PROTECTION_SRBDS,
    PROTECTION_RETBLEED,
    PROTECTION_RETBLEED_SIBLINGS,
    PROTECTION_SRSO,
    PROTECTION_GDS,
    PROTECTION_ITS,
    PROTECTION_TSA,
    PROTECTION_VMSCAPE,
    PROTECTION_NAMED_COUNT,
};

/* For knowledge_load(), which refuses a file that lacks one of them. */
extern const RuleNames rule_names;

/* The status file in which it shows, or NULL. */
const char *protection_file(const Knowledge *knowledge, ProtectionId id);
/* Whether a protection shows in the line of a flaw, which is NULL if it has no flaw file. */
bool protection_shows_in(const Knowledge *knowledge, ProtectionId id, const Flaw *flaw);
Level protection_level_in(const Knowledge *knowledge, ProtectionId id, const Status *status);
