/* Works out what the x86 steps need to know of a machine from its running boot. cpuinfo gives a first guess.
 * Captures and saved statuses often lack its flags, and it never has the bits of the CPU's registers, so
 * the guess is then corrected until the steps give the status lines that the kernel really shows. */
#include "kernel/x86.h"

#define F(name) BIT(FACT_##name)
#define B(name) BIT(BUILD_##name)
#define OFF(name) BIT(BUILD_OFF(PROTECTION_##name))

/* What may be corrected when a protection's line is not as the rules say. */
static const struct {
    uint64_t facts;
    uint64_t builds;
} suspects[PROTECTION_NAMED_COUNT] = {
    [PROTECTION_SMT] = {F(SMT_SET_OFF) | F(SMT_SET_ON)},
    [PROTECTION_PTI] = {0, B(NO_PTI)},
    [PROTECTION_SPECTRE_V1] = {0, OFF(SPECTRE_V1)},
    [PROTECTION_SPECTRE_V2] = {F(IBRS) | F(EIBRS),
                               OFF(SPECTRE_V2) | B(NO_RETPOLINE) | B(NO_IBRS_ENTRY) | OFF(RETBLEED)},
    [PROTECTION_EBPF] = {F(EBPF_SET_ALLOWED) | F(EBPF_SET_FORBIDDEN)},
    [PROTECTION_RETBLEED] = {F(IBRS) | F(IBPB),
                             OFF(RETBLEED) | B(NO_UNTRAIN) | B(NO_STUFFING) | B(NO_IBPB_ENTRY)},
    [PROTECTION_IBPB] = {F(IBPB)},
    [PROTECTION_STIBP] = {F(STIBP) | F(PREFERS_STIBP)},
    [PROTECTION_FIRMWARE_IBRS] = {F(IBRS)},
    [PROTECTION_RSB] = {F(FILLS_RSB_UNDER_EIBRS)},
    [PROTECTION_BHI] = {F(BHI_CONTROL) | F(RETURNS_USE_HISTORY), OFF(BHI)},
    [PROTECTION_SSB] = {F(SSBD) | F(SECCOMP_BY_DEFAULT), OFF(SSB)},
    [PROTECTION_GUEST_FLUSH] = {F(HOST_FLUSHES) | F(EPT_SET_OFF) | F(FLUSH_SET_NEVER) |
                                F(FLUSH_SET_CONDITIONAL) | F(FLUSH_SET_ALWAYS)},
    [PROTECTION_HUGE_PAGES] = {F(SPLIT_SET_OFF) | F(SPLIT_SET_ON)},
    [PROTECTION_MDS] = {F(MDS_MICROCODE), OFF(MDS) | OFF(TAA) | OFF(MMIO) | OFF(RFDS)},
    [PROTECTION_TAA] = {F(TAA_MICROCODE) | F(TSX_CONTROL), OFF(TAA) | OFF(MMIO)},
    [PROTECTION_MMIO] = {F(MMIO_MICROCODE), OFF(MMIO)},
    [PROTECTION_RFDS] = {F(RFDS_MICROCODE), OFF(RFDS)},
    [PROTECTION_SRBDS] = {F(SRBDS_MICROCODE) | F(SRBDS_NEEDS_TSX) | F(GUEST), OFF(SRBDS)},
    [PROTECTION_SRSO] = {F(SRSO_MICROCODE) | F(SRSO_SPARES_KERNEL) | F(SRSO_SPARES_HOST) | F(SRSO_CONTROL) |
                             F(BEFORE_ZEN3),
                         B(NO_SAFE_RET) | B(NO_IBPB_ENTRY)},
    [PROTECTION_GDS] = {F(GDS_MICROCODE) | F(GDS_LOCKED) | F(GUEST), OFF(GDS) | B(GDS_FORCED)},
    [PROTECTION_ITS] = {F(ITS_SPARES_HOST), B(NO_ITS)},
    [PROTECTION_TSA] = {F(TSA_MICROCODE), OFF(TSA)},
    [PROTECTION_VMSCAPE] = {0, OFF(VMSCAPE) | B(NO_KVM)},
};

/* Kernels add and drop these fields as a matter of method. */
#define MINOR_FIELDS (BIT(PROTECTION_FIRMWARE_IBRS) | BIT(PROTECTION_RSB))

typedef struct Fitter {
    const BootLines *lines;
    const X86Requests *requests;
    Mode shown[PROTECTION_NAMED_COUNT];
    uint64_t certain; /* facts that cpuinfo states */
    X86Fit fit;
} Fitter;

static const Status *line_of(const BootLines *lines, ProtectionId id) {
    return x86_protections[id].part ? lines->of[id] : NULL;
}

static const Part *shown_part(const BootLines *lines, ProtectionId id, const char *name) {
    return line_of(lines, id) ? status_part(lines->of[id], name) : NULL;
}

static Mode smt_shown(const BootLines *lines) {
    if (cpu_lacks_smt(lines->cpu))
        return MODE_AUTO;
    if (lines->cpu->smt != TRISTATE_UNKNOWN)
        return lines->cpu->smt == TRISTATE_YES ? MODE_ON : MODE_OFF;
    FOREACH_X86 (id) {
        const Part *smt = shown_part(lines, id, PART_SMT);
        if (smt && smt->level != LEVEL_UNKNOWN && !(smt->traits & TRAIT_FIXED))
            return x86_part_means(lines->knowledge, id, smt, "SMT disabled") ? MODE_OFF : MODE_ON;
    }
    return MODE_AUTO;
}

static void read_lines(Fitter *fitter) {
    FOREACH_X86 (id) {
        const Status *status = line_of(fitter->lines, id);
        const Mode shown = fitter->shown[id] =
            status ? x86_mode_shown(fitter->lines->knowledge, id, status) : MODE_AUTO;
        if (shown == MODE_FOREIGN)
            fitter->fit.foreign |= BIT(id);
        const bool is_field = id == PROTECTION_BHI || id == PROTECTION_PBRSB;
        if (shown != MODE_UNAFFECTED &&
            (shown != MODE_AUTO || (status && status_has_parts(status) && !is_field)))
            fitter->fit.machine.affected |= BIT(id);
    }
    /* The line about eBPF hides these fields, and is shown only where they would matter. */
    if (fitter->shown[PROTECTION_EBPF] == MODE_OFF &&
        streq(fitter->lines->cpu->signature.vendor, VENDOR_INTEL))
        fitter->fit.machine.affected |= BIT(PROTECTION_BHI) | BIT(PROTECTION_PBRSB);
    fitter->shown[PROTECTION_SMT] = smt_shown(fitter->lines);
    /* While the siblings are off, the kernel leaves out "STIBP: conditional". */
    if (fitter->shown[PROTECTION_STIBP] == MODE_AUTO && fitter->shown[PROTECTION_SMT] == MODE_OFF &&
        shown_part(fitter->lines, PROTECTION_IBPB, PART_IBPB))
        fitter->shown[PROTECTION_STIBP] = MODE_CONDITIONAL;
}

static void guess(Fitter *fitter, uint64_t facts, bool hold) {
    fitter->fit.machine.facts |= hold ? facts : 0;
}

/* Many a capture has a shortened list of flags, so only the presence of one is beyond doubt. */
static void guess_by_flag(Fitter *fitter, uint64_t facts, const char *flag, bool otherwise) {
    const Cpu *cpu = fitter->lines->cpu;
    const bool is_listed = cpu_has_flag(cpu, flag) == TRISTATE_YES;
    const bool list_is_whole = cpu_has_flag(cpu, "ibpb") == TRISTATE_YES;

    guess(fitter, facts, is_listed || (otherwise && !list_is_whole));
    if (is_listed && __builtin_popcountll(facts) == 1)
        fitter->certain |= facts;
}

static void guess_vendor(Fitter *fitter) {
    const Signature *signature = &fitter->lines->cpu->signature;
    const Mode retbleed = fitter->shown[PROTECTION_RETBLEED];
    const bool looks_amd = fitter->fit.machine.affected & (BIT(PROTECTION_SRSO) | BIT(PROTECTION_TSA)) ||
                           retbleed == MODE_UNTRAIN || retbleed == MODE_IBPB;
    const bool amd =
        has_word(VENDOR_AMD " " VENDOR_HYGON, signature->vendor) || (!signature->vendor[0] && looks_amd);
    /* The models without ITS_NATIVE_ONLY in arch/x86/kernel/cpu/common.c: Cascade, Whiskey and Comet Lake. */
    const bool its_reaches_host = signature->model == 0x55 || signature->model == 0x8e ||
                                  signature->model == 0x9e || signature->model == 0xa5 ||
                                  signature->model == 0xa6;

    guess(fitter, F(AMD), amd);
    guess(fitter, F(INTEL), streq(signature->vendor, VENDOR_INTEL) || (!signature->vendor[0] && !amd));
    guess(fitter, F(BEFORE_ZEN3), amd && signature->family > 0 && signature->family < 0x19);
    guess(fitter, F(SRSO_SPARES_KERNEL) | F(SRSO_CONTROL), amd && signature->family >= 0x1a);
    guess(fitter, F(ITS_SPARES_HOST), !its_reaches_host);
}

/* Where a fact may stay hidden and decides whether something is lost, the guess is that it is lost. */
static void guess_facts(Fitter *fitter) {
    const Cpu *cpu = fitter->lines->cpu;
    const uint64_t affected = fitter->fit.machine.affected;
    const Part *mds_smt = shown_part(fitter->lines, PROTECTION_MDS, PART_SMT);
    const bool has_microcode = fitter->shown[PROTECTION_IBPB] != MODE_UNAVAILABLE;
    const bool has_tsx = affected & BIT(PROTECTION_TAA) && fitter->shown[PROTECTION_TAA] != MODE_NO_TSX;

    guess_vendor(fitter);
    const bool amd = fitter->fit.machine.facts & F(AMD), zen5 = amd && cpu->signature.family >= 0x1a;
    guess(fitter, F(GUEST), cpu->hypervisor || (mds_smt && mds_smt->level == LEVEL_UNKNOWN));
    guess(fitter, F(SMT), !cpu_lacks_smt(cpu));
    guess(
        fitter, F(STORE_BUFFER_ONLY),
        cpu_has_bug(cpu, "msbds_only") == TRISTATE_YES ||
            (mds_smt && x86_part_means(fitter->lines->knowledge, PROTECTION_MDS, mds_smt, "SMT mitigated")));
    guess_by_flag(fitter, F(IBPB), "ibpb", has_microcode);
    guess_by_flag(fitter, F(IBRS), "ibrs", has_microcode && !amd);
    guess_by_flag(fitter, F(STIBP), "stibp", has_microcode);
    guess_by_flag(fitter, F(SSBD), "ssbd", has_microcode);
    guess_by_flag(fitter, F(EIBRS), "ibrs_enhanced",
                  has_microcode &&
                      (zen5 || affected & BIT(PROTECTION_PBRSB) ||
                       (affected & (BIT(PROTECTION_BHI) | BIT(PROTECTION_ITS)) && !cpu->hypervisor)));
    guess_by_flag(fitter, F(MDS_MICROCODE) | F(TAA_MICROCODE), "md_clear", has_microcode);
    guess_by_flag(fitter, F(MMIO_MICROCODE) | F(RFDS_MICROCODE), "flush_l1d", has_microcode);
    guess(fitter, F(SRBDS_MICROCODE) | F(GDS_MICROCODE) | F(TSA_MICROCODE) | F(SRSO_MICROCODE),
          has_microcode);
    guess(fitter, F(PREFERS_STIBP),
          amd && cpu->signature.family >= 0x19 && fitter->fit.machine.facts & F(EIBRS));
    /* The register that would announce it comes with this flag. */
    guess(fitter, F(RETURNS_USE_HISTORY),
          fitter->shown[PROTECTION_BHI] != MODE_HARDWARE &&
              (cpu_has_flag(cpu, "arch_capabilities") == TRISTATE_YES ||
               cpu_has_flag(cpu, "ibpb") != TRISTATE_YES));
    guess(fitter, F(TSX), has_tsx);
    /* The switch came with the CPUs that are free of MDS. */
    guess(fitter, F(TSX_CONTROL), !has_tsx || !(affected & BIT(PROTECTION_MDS)));
    guess(fitter, F(SECCOMP_BY_DEFAULT), fitter->fit.machine.version < LINUX(5, 16));
}

/* Some lines do not tell two modes apart. */
static bool look_alike(const X86Machine *machine, ProtectionId id, Mode decided, Mode shown) {
    if (shown == MODE_AUTO || shown == decided)
        return true;
    switch (id) {
    case PROTECTION_SMT:
        return decided == MODE_FORCED_OFF && shown == MODE_OFF;
    case PROTECTION_STIBP:
        return (decided == MODE_FORCED && shown == MODE_ALWAYS) ||
               (decided == MODE_NOT_NEEDED && shown == MODE_CONDITIONAL);
    case PROTECTION_PTI:
        return shown == MODE_UNAFFECTED;
    case PROTECTION_ITS:
        return decided == MODE_GUESTS_ONLY && shown == MODE_OFF;
    case PROTECTION_RETBLEED:
        return x86_retbleed_is_futile(machine, decided) && shown == MODE_OFF;
    case PROTECTION_SRSO:
        return decided == MODE_OFF && shown == MODE_NO_MICROCODE && machine->version < SRSO_REWORDED;
    default:
        return false;
    }
}

static uint64_t contradictions(Fitter *fitter) {
    uint64_t found = 0;

    x86_decide(&fitter->fit.machine, fitter->requests, &fitter->fit.decisions);
    FOREACH_X86 (id)
        if (!look_alike(&fitter->fit.machine, id, fitter->fit.decisions.of[id].mode, fitter->shown[id]))
            found |= BIT(id);
    return found;
}

static int badness(uint64_t contradicted, uint64_t flipped) {
    return 64 * __builtin_popcountll(contradicted & ~MINOR_FIELDS) +
           8 * __builtin_popcountll(contradicted & MINOR_FIELDS) + __builtin_popcountll(flipped);
}

/* Flips the fewest of the free bits that put the protection right, if that puts nothing else wrong. */
static void correct(Fitter *fitter, ProtectionId id, uint64_t *bits, uint64_t free) {
    const uint64_t original = *bits;
    uint64_t best = 0;
    int least = badness(fitter->fit.contradicted, 0);

    if (!(fitter->fit.contradicted & BIT(id)))
        return;
    for (uint64_t flipped = free; flipped; flipped = (flipped - 1) & free) {
        *bits = original ^ flipped;
        const uint64_t contradicted = contradictions(fitter);
        if (!(contradicted & BIT(id)) && badness(contradicted, flipped) <= least) {
            least = badness(contradicted, flipped);
            best = flipped;
        }
    }
    *bits = original ^ best;
    fitter->fit.contradicted = contradictions(fitter);
}

static void correct_facts(Fitter *fitter) {
    fitter->fit.contradicted = contradictions(fitter);
    FOREACH_X86 (id)
        correct(fitter, id, &fitter->fit.machine.facts, suspects[id].facts & ~fitter->certain);
}

/* The fields that the steps would print, and that this kernel's lines do not have. */
static uint64_t omitted_fields(const Fitter *fitter) {
    uint64_t omitted = 0;

    FOREACH_X86 (id) {
        const Status *status = line_of(fitter->lines, id);
        const bool would_show = status_has_parts(status) &&
                                (!status->hides_parts || id == PROTECTION_GUEST_FLUSH) &&
                                id != PROTECTION_L1TF && x86_is_printed(id, &fitter->fit.decisions);
        if (would_show &&
            (fitter->shown[id] == MODE_AUTO || BIT(id) & fitter->fit.contradicted & MINOR_FIELDS))
            omitted |= BIT(id);
    }
    return omitted;
}

X86Fit x86_fit(const BootLines *lines, const X86Requests *requests, int version, uint64_t build,
               bool infer_build) {
    Fitter fitter = {lines, requests, .fit.machine = {lines->knowledge, .build = build, .version = version}};
    X86Fit *fit = &fitter.fit;

    read_lines(&fitter);
    guess_facts(&fitter);
    const uint64_t first_guess = fit->machine.facts;

    /* The CPU is suspected first, since unusual CPUs are commoner than unusual builds. */
    correct_facts(&fitter);
    FOREACH_X86 (id)
        if (infer_build && suspects[id].builds)
            correct(&fitter, id, &fit->machine.build, suspects[id].builds | B(NO_MITIGATIONS));
    /* If it is the build after all, whatever was blamed on the CPU may be due to that too. */
    if (fit->machine.build != build) {
        fit->machine.facts = first_guess;
        correct_facts(&fitter);
    }
    fit->omitted = omitted_fields(&fitter);
    fit->contradicted &= ~MINOR_FIELDS;
    return *fit;
}
