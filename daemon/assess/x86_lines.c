/* The strings are those that arch/x86/kernel/cpu/bugs.c prints. */
#include "assess/x86_lines.h"

#define V2 "spectre_v2"

typedef enum Siblings {
    SIBLINGS_NEVER,
    SIBLINGS_ALWAYS,
    SIBLINGS_IF_RUNNING,
} Siblings;

/* A line has its subjects in this order. */
static const struct {
    Subject subject;
    Siblings siblings; /* when the line ends in a word on SMT */
    const char *flaw;
    const char *part;
} places[] = {
    {SUBJECT_PTI, SIBLINGS_NEVER, "meltdown", PART_MAIN},
    {SUBJECT_V1, SIBLINGS_NEVER, "spectre_v1", "swapgs"},
    {SUBJECT_V2, SIBLINGS_NEVER, V2, PART_MAIN},
    {SUBJECT_IBPB, SIBLINGS_NEVER, V2, PART_IBPB},
    {SUBJECT_FIRMWARE_IBRS, SIBLINGS_NEVER, V2, "IBRS_FW"},
    {SUBJECT_STIBP, SIBLINGS_NEVER, V2, PART_STIBP},
    {SUBJECT_RSB, SIBLINGS_NEVER, V2, "RSB filling"},
    {SUBJECT_PBRSB, SIBLINGS_NEVER, V2, PART_PBRSB},
    {SUBJECT_BHI, SIBLINGS_NEVER, V2, PART_BHI},
    {SUBJECT_EBPF, SIBLINGS_NEVER, V2, PART_EBPF},
    {SUBJECT_RETBLEED, SIBLINGS_IF_RUNNING, "retbleed", PART_MAIN},
    {SUBJECT_SSB, SIBLINGS_NEVER, "spec_store_bypass", PART_MAIN},
    {SUBJECT_L1TF, SIBLINGS_NEVER, "l1tf", PART_MAIN},
    {SUBJECT_GUEST_FLUSH, SIBLINGS_ALWAYS, "l1tf", PART_VMX},
    {SUBJECT_HUGE_PAGES, SIBLINGS_NEVER, "itlb_multihit", PART_MAIN},
    {SUBJECT_MDS, SIBLINGS_ALWAYS, "mds", PART_MAIN},
    {SUBJECT_TAA, SIBLINGS_IF_RUNNING, "tsx_async_abort", PART_MAIN},
    {SUBJECT_MMIO, SIBLINGS_IF_RUNNING, "mmio_stale_data", PART_MAIN},
    {SUBJECT_RFDS, SIBLINGS_NEVER, "reg_file_data_sampling", PART_MAIN},
    {SUBJECT_SRBDS, SIBLINGS_NEVER, "srbds", PART_MAIN},
    {SUBJECT_SRSO, SIBLINGS_NEVER, "spec_rstack_overflow", PART_MAIN},
    {SUBJECT_GDS, SIBLINGS_NEVER, "gather_data_sampling", PART_MAIN},
    {SUBJECT_ITS, SIBLINGS_NEVER, "indirect_target_selection", PART_MAIN},
    {SUBJECT_TSA, SIBLINGS_NEVER, "tsa", PART_MAIN},
    {SUBJECT_VMSCAPE, SIBLINGS_NEVER, "vmscape", PART_MAIN},
};

#define ANY_SUBJECT SUBJECT_COUNT

/* The first row that fits counts. The technique and the level are what the flaw files make of the text. */
static const struct Wording {
    Subject subject;
    Mode mode;
    const char *text;
    const char *technique; /* NULL: this row is only for printing */
    Level level;
    int until;
} wordings[] = {
    {SUBJECT_PTI, MODE_ON, "Mitigation: PTI", "PTI", LEVEL_FULL},
    {SUBJECT_V1, MODE_ON, "Mitigation: usercopy/swapgs barriers and __user pointer sanitization", "barriers",
     LEVEL_FULL},
    {SUBJECT_V1, MODE_OFF,
     "Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers"},

    {SUBJECT_V2, MODE_RETPOLINE, "Mitigation: Retpolines", "retpolines", LEVEL_FULL},
    {SUBJECT_V2, MODE_LFENCE, "Vulnerable: LFENCE", "LFENCE", LEVEL_FULL},
    {SUBJECT_V2, MODE_IBRS, "Mitigation: IBRS", "IBRS", LEVEL_FULL},
    {SUBJECT_V2, MODE_EIBRS, "Mitigation: Enhanced / Automatic IBRS", "eIBRS", LEVEL_FULL},
    {SUBJECT_V2, MODE_EIBRS_RETPOLINE, "Mitigation: Enhanced / Automatic IBRS + Retpolines",
     "eIBRS and retpolines", LEVEL_FULL},
    {SUBJECT_V2, MODE_EIBRS_LFENCE, "Mitigation: Enhanced / Automatic IBRS + LFENCE", "eIBRS and LFENCE",
     LEVEL_FULL},
    {SUBJECT_IBPB, MODE_OFF, "IBPB: disabled"},
    {SUBJECT_IBPB, MODE_CONDITIONAL, "IBPB: conditional", "conditional", LEVEL_NARROW},
    {SUBJECT_IBPB, MODE_ALWAYS, "IBPB: always-on", "always-on", LEVEL_FULL},
    {SUBJECT_FIRMWARE_IBRS, MODE_ON, "IBRS_FW", "", LEVEL_FULL},
    {SUBJECT_FIRMWARE_IBRS, MODE_OFF, NULL},
    {SUBJECT_STIBP, MODE_OFF, "STIBP: disabled"},
    {SUBJECT_STIBP, MODE_CONDITIONAL, "STIBP: conditional", "conditional", LEVEL_NARROW},
    {SUBJECT_STIBP, MODE_ALWAYS, "STIBP: always-on", "always-on", LEVEL_FULL},
    {SUBJECT_STIBP, MODE_FORCED, "STIBP: forced"},
    {SUBJECT_RSB, MODE_ON, "RSB filling", "", LEVEL_FULL},
    {SUBJECT_RSB, MODE_OFF, NULL},
    {SUBJECT_PBRSB, MODE_UNAFFECTED, "PBRSB-eIBRS: Not affected"},
    {SUBJECT_PBRSB, MODE_OFF, "PBRSB-eIBRS: Vulnerable"},
    {SUBJECT_PBRSB, MODE_ON, "PBRSB-eIBRS: SW sequence", "software sequence", LEVEL_FULL},
    {SUBJECT_BHI, MODE_UNAFFECTED, "BHI: Not affected"},
    {SUBJECT_BHI, MODE_OFF, "BHI: Vulnerable"},
    {SUBJECT_BHI, MODE_ON, "BHI: SW loop, KVM: SW loop", "clearing loop", LEVEL_FULL},
    {SUBJECT_BHI, MODE_HARDWARE, "BHI: BHI_DIS_S", "BHI_DIS_S", LEVEL_FULL},
    {SUBJECT_BHI, MODE_RETPOLINE, "BHI: Retpoline", "retpolines", LEVEL_FULL},
    {SUBJECT_BHI, MODE_GUESTS_ONLY, "BHI: Vulnerable, KVM: SW loop", "guests only", LEVEL_ATTEMPTED},
    {SUBJECT_EBPF, MODE_OFF, NULL},

    {SUBJECT_RETBLEED, MODE_UNTRAIN, "Mitigation: untrained return thunk", "return thunk", LEVEL_FULL},
    {SUBJECT_RETBLEED, MODE_IBPB, "Mitigation: IBPB", "IBPB", LEVEL_FULL},
    {SUBJECT_RETBLEED, MODE_IBRS, "Mitigation: IBRS", "IBRS", LEVEL_FULL},
    {SUBJECT_RETBLEED, MODE_EIBRS, "Mitigation: Enhanced IBRS", "eIBRS", LEVEL_FULL},
    {SUBJECT_RETBLEED, MODE_STUFF, "Mitigation: Stuffing", "stuffing", LEVEL_FULL},

    {SUBJECT_SSB, MODE_ALWAYS, "Mitigation: Speculative Store Bypass disabled", "SSBD", LEVEL_FULL},
    {SUBJECT_SSB, MODE_CONDITIONAL, "Mitigation: Speculative Store Bypass disabled via prctl",
     "SSBD on request", LEVEL_NARROW},
    {SUBJECT_SSB, MODE_SECCOMP, "Mitigation: Speculative Store Bypass disabled via prctl and seccomp"},

    {SUBJECT_GUEST_FLUSH, MODE_OFF, "VMX: vulnerable"},
    {SUBJECT_GUEST_FLUSH, MODE_CONDITIONAL, "VMX: conditional cache flushes", "cache flushes", LEVEL_NARROW},
    {SUBJECT_GUEST_FLUSH, MODE_ALWAYS, "VMX: cache flushes", "cache flushes", LEVEL_FULL},
    {SUBJECT_GUEST_FLUSH, MODE_NOT_NEEDED, "VMX: flush not necessary", "no flush needed", LEVEL_FULL},
    {SUBJECT_GUEST_FLUSH, MODE_NO_EPT, "VMX: EPT disabled", "no EPT", LEVEL_FULL},
    {SUBJECT_HUGE_PAGES, MODE_OFF, "KVM: Vulnerable"},
    {SUBJECT_HUGE_PAGES, MODE_ON, "KVM: Mitigation: Split huge pages", "split huge pages", LEVEL_FULL},

    {SUBJECT_RFDS, MODE_ON, "Mitigation: Clear Register File", "VERW", LEVEL_FULL},
    {SUBJECT_SRBDS, MODE_ON, "Mitigation: Microcode", "microcode", LEVEL_FULL},
    {SUBJECT_GDS, MODE_ON, "Mitigation: Microcode", "microcode", LEVEL_FULL},
    {SUBJECT_GDS, MODE_LOCKED, "Mitigation: Microcode (locked)"},
    {SUBJECT_GDS, MODE_FORCED, "Mitigation: AVX disabled, no microcode", "no AVX", LEVEL_FULL},
    {SUBJECT_TSA, MODE_USER_ONLY, "Mitigation: Clear CPU buffers: user/kernel boundary",
     "VERW for user space", LEVEL_NARROW},
    {SUBJECT_TSA, MODE_GUESTS_ONLY, "Mitigation: Clear CPU buffers: VM", "VERW for guests", LEVEL_NARROW},
    {SUBJECT_TSA, MODE_NO_MICROCODE, "Vulnerable: Clear CPU buffers attempted, no microcode",
     "VERW attempted", LEVEL_ATTEMPTED, LINUX(6, 16)},

    {SUBJECT_SRSO, MODE_ON, "Mitigation: safe RET", .until = SRSO_REWORDED},
    {SUBJECT_SRSO, MODE_ON_WITHOUT_MICROCODE, "Mitigation: safe RET, no microcode", .until = SRSO_REWORDED},
    {SUBJECT_SRSO, MODE_MICROCODE_ONLY, "Mitigation: microcode", .until = SRSO_REWORDED},
    {SUBJECT_SRSO, MODE_NO_MICROCODE, "Vulnerable, no microcode", .until = SRSO_REWORDED},
    {SUBJECT_SRSO, MODE_ON, "Mitigation: Safe RET", "safe RET", LEVEL_FULL},
    {SUBJECT_SRSO, MODE_ON_WITHOUT_MICROCODE, "Vulnerable: Safe RET, no microcode", "safe RET",
     LEVEL_ATTEMPTED},
    {SUBJECT_SRSO, MODE_MICROCODE_ONLY, "Vulnerable: Microcode, no safe RET", "microcode", LEVEL_NARROW},
    {SUBJECT_SRSO, MODE_IBPB, "Mitigation: IBPB", "IBPB", LEVEL_FULL},
    {SUBJECT_SRSO, MODE_IBPB_ON_SWITCH, "Mitigation: IBPB on context switch", "IBPB on switch", LEVEL_FULL},
    {SUBJECT_SRSO, MODE_GUESTS_ONLY, "Mitigation: IBPB on VMEXIT only", "IBPB on VM exit", LEVEL_NARROW},
    {SUBJECT_SRSO, MODE_HARDWARE, "Mitigation: Reduced Speculation", "reduced speculation", LEVEL_NARROW},
    {SUBJECT_SRSO, MODE_NO_SMT, "Mitigation: SMT disabled", "no SMT", LEVEL_FULL},

    {SUBJECT_ITS, MODE_ON, "Mitigation: Aligned branch/return thunks", "aligned thunks", LEVEL_FULL},
    {SUBJECT_ITS, MODE_STUFF, "Mitigation: Retpolines, Stuffing RSB", "stuffing", LEVEL_FULL},
    {SUBJECT_ITS, MODE_GUESTS_ONLY, "Mitigation: Vulnerable, KVM: Not affected"},
    {SUBJECT_VMSCAPE, MODE_ON, "Mitigation: IBPB before exit to userspace", "IBPB to user space", LEVEL_FULL},
    {SUBJECT_VMSCAPE, MODE_IBPB, "Mitigation: IBPB on VMEXIT", "IBPB on VM exit", LEVEL_FULL},

    {ANY_SUBJECT, MODE_UNAFFECTED, "Not affected"},
    {ANY_SUBJECT, MODE_OFF, "Vulnerable"},
    {ANY_SUBJECT, MODE_NO_MICROCODE, "Vulnerable: No microcode"},
    {ANY_SUBJECT, MODE_UP_TO_HOST, "Unknown: Dependent on hypervisor status"},
    {ANY_SUBJECT, MODE_NO_TSX, "Mitigation: TSX disabled", TECHNIQUE_NO_TSX, LEVEL_FULL},
    {ANY_SUBJECT, MODE_ON_WITHOUT_MICROCODE, "Vulnerable: Clear CPU buffers attempted, no microcode",
     "VERW attempted", LEVEL_ATTEMPTED},
    {ANY_SUBJECT, MODE_ON, "Mitigation: Clear CPU buffers", "VERW", LEVEL_FULL},
};

const char *x86_flaw_of(Subject subject) {
    FOREACH_ROW (place, places)
        if (place->subject == subject)
            return place->flaw;
    return NULL;
}

const char *x86_part_of(Subject subject) {
    FOREACH_ROW (place, places)
        if (place->subject == subject)
            return place->part;
    return NULL;
}

static Mode mode_of_absent_part(Subject subject, const Status *status) {
    if (status->hides_parts && subject != SUBJECT_EBPF)
        return MODE_AUTO;
    if (subject == SUBJECT_IBPB)
        return MODE_UNAVAILABLE;
    if (subject == SUBJECT_EBPF)
        return streq(status_main(status)->technique, "eIBRS") ? MODE_ON : MODE_AUTO;
    return subject == SUBJECT_FIRMWARE_IBRS || subject == SUBJECT_RSB ? MODE_OFF : MODE_AUTO;
}

/* Printing the line anew would lose such a part. */
static bool has_strange_part(const char *flaw, const Status *status) {
    FOREACH (part, &status->parts) {
        bool is_known = has_word(PART_MAIN " " PART_SMT " " PART_MODULE " " PART_SECCOMP, part->name);
        FOREACH_ROW (place, places)
            is_known = is_known || (streq(place->part, part->name) && streq(place->flaw, flaw));
        if (!is_known)
            return true;
    }
    return false;
}

Mode x86_mode_shown(Subject subject, const Status *status) {
    if (status->verdict == VERDICT_NOT_AFFECTED)
        return streq(x86_part_of(subject), PART_MAIN) || subject == SUBJECT_V1 ? MODE_UNAFFECTED : MODE_AUTO;
    if (status->verdict == VERDICT_UNKNOWN)
        return status->understood && (subject == SUBJECT_SRBDS || subject == SUBJECT_GDS) ? MODE_UP_TO_HOST
                                                                                          : MODE_AUTO;
    if (streq(x86_part_of(subject), PART_MAIN) && has_strange_part(x86_flaw_of(subject), status))
        return MODE_FOREIGN;

    const Part *part = status_part(status, x86_part_of(subject));
    if (!part)
        return mode_of_absent_part(subject, status);
    if (part->level == LEVEL_HIDDEN || subject == SUBJECT_L1TF)
        return MODE_AUTO;
    if (part->level == LEVEL_UNAFFECTED)
        return MODE_UNAFFECTED;
    if (part->level == LEVEL_OFF)
        return status->no_microcode ? MODE_NO_MICROCODE : MODE_OFF;
    if (subject == SUBJECT_GDS && part->traits & TRAIT_FIXED)
        return MODE_LOCKED;
    if (subject == SUBJECT_SSB && status_part(status, PART_SECCOMP))
        return MODE_SECCOMP;
    FOREACH_ROW (row, wordings)
        if ((row->subject == subject || row->subject == ANY_SUBJECT) && row->technique &&
            row->level == part->level && streq(row->technique, part->technique))
            return row->mode;
    return MODE_FOREIGN;
}

static bool has_siblings(const X86Decisions *decisions) {
    return decisions->of[SUBJECT_SMT].mode == MODE_OFF;
}

static const char *text_of(Subject subject, const X86Decisions *decisions, int version) {
    const Mode mode = decisions->of[subject].mode;

    if (subject == SUBJECT_L1TF && mode != MODE_UNAFFECTED)
        return "Mitigation: PTE Inversion";
    if (subject == SUBJECT_EBPF || (subject == SUBJECT_GUEST_FLUSH && mode == MODE_UNAFFECTED) ||
        (subject == SUBJECT_STIBP && mode == MODE_CONDITIONAL && !has_siblings(decisions)))
        return NULL;
    FOREACH_ROW (row, wordings)
        if ((row->subject == subject || row->subject == ANY_SUBJECT) && row->mode == mode &&
            (row->until == 0 || version < row->until))
            return row->text;
    return NULL;
}

bool x86_is_printed(Subject subject, const X86Decisions *decisions) {
    return text_of(subject, decisions, X86_RULES_END) != NULL;
}

/* What the line says of SMT, or NULL. */
static const char *word_on_siblings(Subject subject, Siblings when, const X86Machine *machine,
                                    const X86Decisions *decisions) {
    const Mode mode = decisions->of[subject].mode, stibp = decisions->of[SUBJECT_STIBP].mode;
    const bool active = has_siblings(decisions);

    if (when == SIBLINGS_NEVER || mode == MODE_UNAFFECTED || mode == MODE_NO_TSX || mode == MODE_NO_EPT ||
        (when == SIBLINGS_IF_RUNNING && mode == MODE_OFF))
        return NULL;
    if (subject == SUBJECT_GUEST_FLUSH)
        return !active ? "disabled" : mode == MODE_OFF ? NULL : "vulnerable";
    if (subject == SUBJECT_RETBLEED && mode != MODE_UNTRAIN && mode != MODE_IBPB)
        return NULL;
    if (subject == SUBJECT_RETBLEED && active && (stibp == MODE_ALWAYS || stibp == MODE_FORCED))
        return "enabled with STIBP protection";
    if (subject != SUBJECT_RETBLEED && machine->facts & BIT(FACT_GUEST))
        return "Host state unknown";
    if (subject == SUBJECT_MDS && machine->facts & BIT(FACT_STORE_BUFFER_ONLY))
        return mode == MODE_OFF ? "vulnerable" : active ? "mitigated" : "disabled";
    return active ? "vulnerable" : "disabled";
}

/* The Spectre v2 lines that have no fields, or NULL. */
static const char *whole_v2_line(const X86Machine *machine, const X86Decisions *decisions) {
    const Mode mode = decisions->of[SUBJECT_V2].mode;
    const bool ebpf_allowed = decisions->of[SUBJECT_EBPF].mode == MODE_OFF;
    const bool lfence_hides = machine->version < KERNEL_VERSION_OF(6, 1, 159) ||
                              (machine->version >= LINUX(6, 2) && machine->version < LINUX(6, 12)) ||
                              (machine->version >= LINUX(6, 13) && machine->version < LINUX(6, 17));

    if (mode == MODE_UNAFFECTED || (mode == MODE_LFENCE && lfence_hides))
        return text_of(SUBJECT_V2, decisions, machine->version);
    if (mode == MODE_EIBRS && ebpf_allowed)
        return "Vulnerable: eIBRS with unprivileged eBPF";
    if (mode == MODE_EIBRS_LFENCE && ebpf_allowed && has_siblings(decisions))
        return "Vulnerable: eIBRS+LFENCE with unprivileged eBPF and SMT";
    return NULL;
}

/* The lines that are not put together from their subjects' words, or NULL. */
static const char *whole_line(const char *flaw, const X86Machine *machine, const X86Decisions *decisions) {
    const Mode retbleed = decisions->of[SUBJECT_RETBLEED].mode;

    /* Isolation can be forced on any CPU, and the line does not show it. */
    if (streq(flaw, x86_flaw_of(SUBJECT_PTI)) && !(machine->affected & BIT(SUBJECT_PTI)))
        return "Not affected";
    if (streq(flaw, x86_flaw_of(SUBJECT_RETBLEED)) && x86_retbleed_is_futile(machine, retbleed))
        return "Vulnerable: untrained return thunk / IBPB on non-AMD based uarch";
    return streq(flaw, V2) ? whole_v2_line(machine, decisions) : NULL;
}

char *x86_line(const char *flaw, const X86Machine *machine, const X86Decisions *decisions, uint64_t omitted) {
    const char *fixed = whole_line(flaw, machine, decisions);
    Text line = {0};

    if (fixed)
        return string_copy(fixed);
    FOREACH_ROW (place, places) {
        const bool belongs = streq(place->flaw, flaw) && !(omitted & BIT(place->subject));
        const char *text = belongs ? text_of(place->subject, decisions, machine->version) : NULL;
        if (!text)
            continue;
        text_separate(&line, "; ");
        text_add(&line, "%s", text);

        const char *siblings = word_on_siblings(place->subject, place->siblings, machine, decisions);
        if (siblings)
            text_add(&line, "%s SMT %s", place->subject == SUBJECT_GUEST_FLUSH ? "," : ";", siblings);
    }
    return line.length > 0 ? text_take(&line) : NULL;
}
