/* The strings are the kernel's, from arch/x86/kernel/cpu/bugs.c and its twins on other architectures and
 * in vendor trees. Phrases with one technique are rewordings of each other. The longest match wins, and
 * of two equally long ones the first. */
#include "audit/phrases.h"

#define MAIN PART_MAIN
#define V1 "spectre_v1"
#define V2 "spectre_v2"
#define SSB "spec_store_bypass"
#define SRSO "spec_rstack_overflow"
#define GDS "gather_data_sampling"
#define ITS "indirect_target_selection"

const Phrase phrases[] = {
    {V1, "__user pointer sanitization", MAIN, "pointer sanitization", LEVEL_FULL, TRAIT_FIXED},
    {V1, "__user pointer sanitization and usercopy barriers only", MAIN, "pointer sanitization", LEVEL_FULL,
     TRAIT_FIXED},
    {V1, "Load fences", MAIN, "pointer sanitization", LEVEL_FULL, TRAIT_FIXED},
    {V1, "OSB (observable speculation barrier, Intel v6)", MAIN, "speculation barrier", LEVEL_FULL, 0},
    {V1, "lfence", MAIN, "speculation barrier", LEVEL_FULL, 0},
    {V1, "usercopy/swapgs barriers and", "swapgs", "barriers", LEVEL_FULL, 0},
    {V1, "no swapgs barriers", "swapgs", "", LEVEL_OFF, TRAIT_GAP},
    {V1, "ori31 speculation barrier enabled", "ori31", "barrier", LEVEL_FULL, TRAIT_MINOR},

    {V2, "Retpolines", MAIN, "retpolines", LEVEL_FULL, 0},
    {V2, "Retpoline", MAIN, "retpolines", LEVEL_FULL, 0},
    {V2, "Retpoline on Skylake+", MAIN, "retpolines", LEVEL_FULL, 0},
    {V2, "Full retpoline", MAIN, "retpolines", LEVEL_FULL, 0},
    {V2, "Full generic retpoline", MAIN, "retpolines", LEVEL_FULL, 0},
    {V2, "Full AMD retpoline", MAIN, "LFENCE", LEVEL_FULL, 0},
    {V2, "AMD retpoline (LFENCE/JMP)", MAIN, "LFENCE", LEVEL_FULL, 0},
    {V2, "LFENCE", MAIN, "LFENCE", LEVEL_FULL, 0},
    {V2, "Minimal generic ASM retpoline", MAIN, "minimal retpolines", LEVEL_ATTEMPTED, 0},
    {V2, "Minimal AMD ASM retpoline", MAIN, "minimal retpolines", LEVEL_ATTEMPTED, 0},
    {V2, "Minimal ASM retpoline", MAIN, "minimal retpolines", LEVEL_ATTEMPTED, 0},
    {V2, "IBRS", MAIN, "IBRS", LEVEL_FULL, 0},
    {V2, "IBRS (kernel)", MAIN, "IBRS", LEVEL_FULL, 0},
    {V2, "and user space", "user IBRS", "IBRS", LEVEL_FULL, 0},
    {V2, "and IBRS (user space)", "user IBRS", "IBRS", LEVEL_FULL, 0},
    {V2, "IBP disabled", MAIN, "no indirect prediction", LEVEL_FULL, 0},
    {V2, "Enhanced IBRS", MAIN, "eIBRS", LEVEL_FULL, 0},
    {V2, "Enhanced / Automatic IBRS", MAIN, "eIBRS", LEVEL_FULL, 0},
    {V2, "eIBRS", MAIN, "eIBRS", LEVEL_FULL, 0},
    {V2, "Enhanced IBRS + Retpolines", MAIN, "eIBRS and retpolines", LEVEL_FULL, 0},
    {V2, "Enhanced / Automatic IBRS + Retpolines", MAIN, "eIBRS and retpolines", LEVEL_FULL, 0},
    {V2, "Enhanced IBRS + LFENCE", MAIN, "eIBRS and LFENCE", LEVEL_FULL, 0},
    {V2, "Enhanced / Automatic IBRS + LFENCE", MAIN, "eIBRS and LFENCE", LEVEL_FULL, 0},
    {V2, "eIBRS+LFENCE", MAIN, "eIBRS and LFENCE", LEVEL_FULL, 0},
    {V2, "IBPB", "IBPB", "always-on", LEVEL_FULL, 0},
    {V2, "IBPB (Intel v4)", "IBPB", "always-on", LEVEL_FULL, 0},
    {V2, "without IBPB", "IBPB", "", LEVEL_OFF, 0},
    {V2, "STIBP", "STIBP", "always-on", LEVEL_FULL, 0},
    {V2, "IBRS_FW", "IBRS_FW", "", LEVEL_FULL, TRAIT_MINOR},
    {V2, "RSB filling", "RSB filling", "", LEVEL_FULL, TRAIT_MINOR},
    {V2, "PBRSB-eIBRS: SW sequence", "PBRSB-eIBRS", "software sequence", LEVEL_FULL, 0},
    {V2, "BHI: BHI_DIS_S", "BHI", "BHI_DIS_S", LEVEL_FULL, 0},
    {V2, "BHI: SW loop", "BHI", "clearing loop", LEVEL_FULL, 0},
    {V2, "BHI: SW loop, KVM: SW loop", "BHI", "clearing loop", LEVEL_FULL, 0},
    {V2, "BHI: Retpoline", "BHI", "retpolines", LEVEL_FULL, TRAIT_CREDIT},
    {V2, "BHI: Vulnerable, KVM: SW loop", "BHI", "guests only", LEVEL_ATTEMPTED, TRAIT_GAP},
    {V2, "BHI: Syscall hardening, KVM: SW loop", "BHI", "guests only", LEVEL_ATTEMPTED, TRAIT_GAP},
    {V2, "BHI: Vulnerable (Syscall hardening enabled)", "BHI", "", LEVEL_OFF, TRAIT_GAP},
    {V2, "vulnerable module loaded", "module", "", LEVEL_OFF, TRAIT_GAP | TRAIT_HAZARD},
    {V2, "with unsafe module(s)", "module", "", LEVEL_OFF, TRAIT_GAP | TRAIT_HAZARD},
    {V2, "with unprivileged eBPF", "eBPF", "", LEVEL_OFF, TRAIT_GAP | TRAIT_HAZARD},
    {V2, "with unprivileged eBPF and SMT", "eBPF", "", LEVEL_OFF, TRAIT_GAP | TRAIT_HAZARD},
    {V2, "Unprivileged eBPF enabled", "eBPF", "", LEVEL_OFF, TRAIT_GAP | TRAIT_HAZARD | TRAIT_UNNAMED},

    /* Arm, s390 and POWER */
    {V2, "CSV2", MAIN, "CSV2", LEVEL_FULL, TRAIT_FIXED},
    {V2, "Branch predictor hardening", MAIN, "predictor hardening", LEVEL_FULL, 0},
    {V2, "BHB", "BHI", "history clearing", LEVEL_FULL, 0},
    {V2, "but not BHB", "BHI", "", LEVEL_OFF, TRAIT_GAP},
    {V2, "etokens", MAIN, "etokens", LEVEL_FULL, TRAIT_FIXED},
    {V2, "Software count cache flush", MAIN, "count cache flush", LEVEL_FULL, 0},
    {V2, "Software count cache flush (hardware accelerated)", MAIN, "accelerated count cache flush",
     LEVEL_FULL, 0},
    {V2, "Indirect branch cache disabled", MAIN, "no branch cache", LEVEL_FULL, TRAIT_FIXED},
    {V2, "Indirect branch cache disabled, Software count cache flush", MAIN, "no branch cache", LEVEL_FULL,
     TRAIT_FIXED},
    {V2, "Software link stack flush", "link stack", "flush", LEVEL_FULL, 0},
    {V2, "Software link stack flush (hardware accelerated)", "link stack", "accelerated flush", LEVEL_FULL,
     0},
    {NULL, "RFI Flush", MAIN, "RFI flush", LEVEL_FULL, 0},
    {NULL, "L1D private per thread", MAIN, "private L1D", LEVEL_NARROW, TRAIT_FIXED},

    {"meltdown", "PTI", MAIN, "PTI", LEVEL_FULL, 0},

    {SSB, "Speculative Store Bypass disabled", MAIN, "SSBD", LEVEL_FULL, 0},
    {SSB, "Speculative Store Bypass disabled via prctl", MAIN, "SSBD on request", LEVEL_NARROW, 0},
    {SSB, "and seccomp", "seccomp", "", LEVEL_FULL, TRAIT_MINOR},

    {"l1tf", "PTE Inversion", MAIN, "PTE inversion", LEVEL_FULL, TRAIT_FIXED},
    {"l1tf", "Page Table Inversion", MAIN, "PTE inversion", LEVEL_FULL, TRAIT_FIXED},
    {"l1tf", "VMX", NULL, "", LEVEL_HIDDEN, 0},
    {"l1tf", "L1D", NULL, "", LEVEL_HIDDEN, 0},
    {"l1tf", "VMX: vulnerable", "VMX", "", LEVEL_OFF, TRAIT_KVM | TRAIT_GAP},
    {"l1tf", "L1D vulnerable", "VMX", "", LEVEL_OFF, TRAIT_KVM | TRAIT_GAP},
    {"l1tf", "conditional cache flushes", "VMX", "cache flushes", LEVEL_NARROW, TRAIT_KVM},
    {"l1tf", "cache flushes", "VMX", "cache flushes", LEVEL_FULL, TRAIT_KVM},
    {"l1tf", "flush not necessary", "VMX", "no flush needed", LEVEL_FULL, TRAIT_KVM | TRAIT_FIXED},
    {"l1tf", "EPT disabled", "VMX", "no EPT", LEVEL_FULL, TRAIT_KVM | TRAIT_FIXED | TRAIT_CLOSES_SMT},
    {"l1tf", "SMT vulnerable", "SMT", "", LEVEL_OFF, TRAIT_KVM | TRAIT_GAP},
    {"l1tf", "SMT disabled", "SMT", "off", LEVEL_FULL, TRAIT_KVM},

    {"itlb_multihit", "Split huge pages", MAIN, "split huge pages", LEVEL_FULL, TRAIT_KVM},
    {"itlb_multihit", "VMX disabled", MAIN, "", LEVEL_HIDDEN, TRAIT_KVM},
    {"itlb_multihit", "VMX unsupported", MAIN, "", LEVEL_HIDDEN, TRAIT_KVM},

    {"tsx_async_abort", "TSX disabled", MAIN, "no TSX", LEVEL_FULL, TRAIT_FIXED | TRAIT_CLOSES_SMT},
    {"srbds", "TSX disabled", MAIN, "no TSX", LEVEL_FULL, TRAIT_FIXED},

    {"retbleed", "IBRS", MAIN, "IBRS", LEVEL_FULL, 0},
    {"retbleed", "Enhanced IBRS", MAIN, "eIBRS", LEVEL_FULL, 0},
    {"retbleed", "Stuffing", MAIN, "stuffing", LEVEL_FULL, 0},
    {"retbleed", "IBPB", MAIN, "IBPB", LEVEL_FULL, 0},
    {"retbleed", "untrained return thunk", MAIN, "return thunk", LEVEL_FULL, 0},
    {"retbleed", "untrained return thunk on non-Zen uarch", MAIN, "", LEVEL_OFF, 0},
    {"retbleed", "untrained return thunk / IBPB on non-AMD based uarch", MAIN, "", LEVEL_OFF, 0},

    {GDS, "Microcode (locked)", MAIN, "microcode", LEVEL_FULL, TRAIT_FIXED},
    {GDS, "AVX disabled, no microcode", MAIN, "no AVX", LEVEL_FULL, 0},

    {SRSO, "Safe RET", MAIN, "safe RET", LEVEL_FULL, 0},
    {SRSO, "Safe RET, no microcode", MAIN, "safe RET", LEVEL_ATTEMPTED, TRAIT_PARTIAL | TRAIT_NO_MICROCODE},
    {SRSO, "Microcode", MAIN, "microcode", LEVEL_NARROW, 0},
    {SRSO, "Microcode, no safe RET", MAIN, "microcode", LEVEL_NARROW, 0},
    {SRSO, "IBPB", MAIN, "IBPB", LEVEL_FULL, 0},
    {SRSO, "IBPB on context switch", MAIN, "IBPB on switch", LEVEL_FULL, 0},
    {SRSO, "IBPB on VMEXIT only", MAIN, "IBPB on VM exit", LEVEL_NARROW, 0},
    {SRSO, "Reduced Speculation", MAIN, "reduced speculation", LEVEL_NARROW, 0},
    {SRSO, "SMT disabled", MAIN, "no SMT", LEVEL_FULL, TRAIT_FIXED},

    {"reg_file_data_sampling", "Clear Register File", MAIN, "VERW", LEVEL_FULL, 0},
    {"ghostwrite", "xtheadvector disabled", MAIN, "no xtheadvector", LEVEL_FULL, 0},

    {ITS, "Aligned branch/return thunks", MAIN, "aligned thunks", LEVEL_FULL, 0},
    {ITS, "Retpolines, Stuffing RSB", MAIN, "stuffing", LEVEL_FULL, 0},
    {ITS, "Vulnerable, KVM: Not affected", MAIN, "", LEVEL_OFF, TRAIT_GAP},

    {"vmscape", "IBPB before exit to userspace", MAIN, "IBPB to user space", LEVEL_FULL, 0},
    {"vmscape", "IBPB on VMEXIT", MAIN, "IBPB on VM exit", LEVEL_FULL, 0},

    {NULL, "Clear CPU buffers", MAIN, "VERW", LEVEL_FULL, 0},
    {NULL, "Clear CPU buffers attempted", MAIN, "VERW attempted", LEVEL_ATTEMPTED, 0},
    {NULL, "Clear CPU buffers: user/kernel boundary", MAIN, "VERW for user space", LEVEL_NARROW, 0},
    {NULL, "Clear CPU buffers: VM", MAIN, "VERW for guests", LEVEL_NARROW, 0},
    {NULL, "Microcode", MAIN, "microcode", LEVEL_FULL, 0},
    {NULL, "No microcode", NULL, "", LEVEL_HIDDEN, TRAIT_NO_MICROCODE},
    {NULL, "None", MAIN, "", LEVEL_OFF, TRAIT_GAP},
    {NULL, "Vulnerable", MAIN, "", LEVEL_OFF, TRAIT_GAP},
    {NULL, "SMT vulnerable", "SMT", "", LEVEL_OFF, TRAIT_GAP},
    {NULL, "SMT enabled with STIBP protection", "SMT", "STIBP", LEVEL_NARROW, 0},
    {NULL, "SMT mitigated", "SMT", "clearing on idle", LEVEL_FULL, 0},
    {NULL, "SMT disabled", "SMT", "off", LEVEL_FULL, 0},
    {NULL, "SMT Host state unknown", "SMT", "", LEVEL_HIDDEN, 0},
};

const size_t phrase_count = ELEMENTS(phrases);
