#include "kernel/protections.h"

static const RuleName protections[PROTECTION_NAMED_COUNT] = {
    [PROTECTION_ALL] = {FLAW_COMMON, "all"},
    [PROTECTION_UNLISTED] = {FLAW_COMMON, "unlisted"},
    [PROTECTION_SMT] = {FLAW_COMMON, "smt"},
    [PROTECTION_MICROCODE] = {FLAW_COMMON, "microcode"},
    [PROTECTION_CPUID] = {FLAW_COMMON, "cpuid"},
    [PROTECTION_SPECTRE_V1] = {"spectre_v1", "spectre_v1"},
    [PROTECTION_SPECTRE_V2] = {"spectre_v2", "spectre_v2"},
    [PROTECTION_IBPB] = {"spectre_v2", "spectre_v2_user"},
    [PROTECTION_BHI] = {"spectre_v2", "bhi"},
    [PROTECTION_EBPF] = {"spectre_v2", "ebpf"},
    [PROTECTION_PTI] = {"meltdown", "pti"},
    [PROTECTION_MDS] = {"mds", "mds"},
    [PROTECTION_SSB] = {"spec_store_bypass", "spec_store_bypass"},
    [PROTECTION_L1TF] = {"l1tf", "l1tf"},
    [PROTECTION_HUGE_PAGES] = {"itlb_multihit", "itlb_multihit"},
    [PROTECTION_TSX] = {"tsx_async_abort", "tsx"},
    [PROTECTION_RETBLEED] = {"retbleed", "retbleed"},
    [PROTECTION_VMSCAPE] = {"vmscape", "vmscape"},
    [PROTECTION_SRSO] = {"spec_rstack_overflow", "spec_rstack_overflow"},

    [PROTECTION_STIBP] = {"spectre_v2", "stibp", true},
    [PROTECTION_RETBLEED_SIBLINGS] = {"retbleed", "retbleed_siblings", true},
    [PROTECTION_GUEST_FLUSH] = {"l1tf", "vmentry_flush", true},
    [PROTECTION_EPT] = {"l1tf", "ept", true},
    [PROTECTION_TAA] = {"tsx_async_abort", "tsx_async_abort", true},
    [PROTECTION_MMIO] = {"mmio_stale_data", "mmio_stale_data", true},
    [PROTECTION_RFDS] = {"reg_file_data_sampling", "reg_file_data_sampling", true},
    [PROTECTION_SRBDS] = {"srbds", "srbds", true},
    [PROTECTION_GDS] = {"gather_data_sampling", "gather_data_sampling", true},
    [PROTECTION_ITS] = {"indirect_target_selection", "indirect_target_selection", true},
    [PROTECTION_TSA] = {"tsa", "tsa", true},

    /* No parameter switches these fields, so no flaw file has them. */
    [PROTECTION_FIRMWARE_IBRS] = {"spectre_v2", NULL, true},
    [PROTECTION_RSB] = {"spectre_v2", NULL, true},
    [PROTECTION_PBRSB] = {"spectre_v2", NULL, true},
};

static const RuleName parts[] = {
    {FLAW_COMMON, PART_SMT},    {"spectre_v2", PART_STIBP},
    {"spectre_v2", PART_IBPB},  {"spectre_v2", PART_BHI},
    {"spectre_v2", PART_PBRSB}, {"spectre_v2", PART_EBPF},
    {"l1tf", PART_VMX},         {"tsx_async_abort", PART_MAIN, .technique = TECHNIQUE_NO_TSX},
};

const RuleNames rule_names = {protections, ELEMENTS(protections), parts, ELEMENTS(parts)};

const char *protection_file(const Knowledge *knowledge, ProtectionId id) {
    const Flaw *flaw = knowledge_protection(knowledge, id)->flaw;
    const char *file = flaw ? flaw->name : id < PROTECTION_NAMED_COUNT ? protections[id].file : NULL;

    return streq(file, FLAW_COMMON) ? NULL : file;
}

bool protection_shows_in(const Knowledge *knowledge, ProtectionId id, const Flaw *flaw) {
    return flaw ? knowledge_protection(knowledge, id)->flaw == flaw : id == PROTECTION_UNLISTED;
}

Level protection_level_in(const Knowledge *knowledge, ProtectionId id, const Status *status) {
    const Part *part = status_part(status, knowledge_protection(knowledge, id)->part);

    if (status->verdict == VERDICT_NOT_AFFECTED)
        return LEVEL_UNAFFECTED;
    /* Older kernels and other architectures have no swapgs part, and the main one tells instead. */
    if (!part && id == PROTECTION_SPECTRE_V1)
        part = status_main(status);
    if (!part)
        return id == PROTECTION_BHI && !status->hides_parts && status->understood ? LEVEL_ABSENT
                                                                                  : LEVEL_UNKNOWN;
    if (part->level == LEVEL_UNAFFECTED)
        return LEVEL_UNAFFECTED;
    if (part->level == LEVEL_UNKNOWN || part->traits & TRAIT_FIXED)
        return LEVEL_UNKNOWN;
    /* Safe RET is the only one of these that would run without the microcode. */
    if (part->level == LEVEL_OFF)
        return status->no_microcode && id != PROTECTION_SRSO ? LEVEL_UNKNOWN : LEVEL_OFF;
    const bool open_by_choice = part_is_gap(part) && !status->no_microcode && !status_part(status, PART_EBPF);
    return part->level == LEVEL_NARROW || open_by_choice ? LEVEL_NARROW : LEVEL_FULL;
}
