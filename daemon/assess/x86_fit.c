#include "assess/x86_fit.h"

#include "assess/x86_decide.h"

#define F(name) BIT(FACT_##name)
#define B(name) BIT(BUILD_##name)

/* What may be corrected when a subject's line is not as the rules say. */
static const struct {
    uint64_t facts;
    uint64_t builds;
} suspects[SUBJECT_COUNT] = {
    [SUBJECT_SMT] = {F(SMT_SET_OFF) | F(SMT_SET_ON)},
    [SUBJECT_PTI] = {0, B(NO_PTI)},
    [SUBJECT_V1] = {0, B(V1_OFF)},
    [SUBJECT_V2] = {F(IBRS) | F(EIBRS), B(V2_OFF) | B(NO_RETPOLINE) | B(NO_IBRS_ENTRY) | B(RETBLEED_OFF)},
    [SUBJECT_EBPF] = {F(EBPF_SET_ALLOWED) | F(EBPF_SET_FORBIDDEN)},
    [SUBJECT_RETBLEED] = {F(IBRS) | F(IBPB),
                          B(RETBLEED_OFF) | B(NO_UNTRAIN) | B(NO_STUFFING) | B(NO_IBPB_ENTRY)},
    [SUBJECT_IBPB] = {F(IBPB)},
    [SUBJECT_STIBP] = {F(STIBP) | F(PREFERS_STIBP)},
    [SUBJECT_FIRMWARE_IBRS] = {F(IBRS)},
    [SUBJECT_RSB] = {F(FILLS_RSB_UNDER_EIBRS)},
    [SUBJECT_BHI] = {F(BHI_CONTROL) | F(RETURNS_USE_HISTORY), B(BHI_OFF)},
    [SUBJECT_SSB] = {F(SSBD) | F(SECCOMP_BY_DEFAULT), B(SSB_OFF)},
    [SUBJECT_GUEST_FLUSH] = {F(HOST_FLUSHES) | F(EPT_SET_OFF) | F(FLUSH_SET_NEVER) |
                             F(FLUSH_SET_CONDITIONAL) | F(FLUSH_SET_ALWAYS)},
    [SUBJECT_HUGE_PAGES] = {F(SPLIT_SET_OFF) | F(SPLIT_SET_ON)},
    [SUBJECT_MDS] = {F(MDS_MICROCODE), B(MDS_OFF) | B(TAA_OFF) | B(MMIO_OFF) | B(RFDS_OFF)},
    [SUBJECT_TAA] = {F(TAA_MICROCODE) | F(TSX_CONTROL), B(TAA_OFF) | B(MMIO_OFF)},
    [SUBJECT_MMIO] = {F(MMIO_MICROCODE), B(MMIO_OFF)},
    [SUBJECT_RFDS] = {F(RFDS_MICROCODE), B(RFDS_OFF)},
    [SUBJECT_SRBDS] = {F(SRBDS_MICROCODE) | F(SRBDS_NEEDS_TSX) | F(GUEST), B(SRBDS_OFF)},
    [SUBJECT_SRSO] = {F(SRSO_MICROCODE) | F(SRSO_SPARES_KERNEL) | F(SRSO_SPARES_HOST) | F(SRSO_CONTROL) |
                          F(BEFORE_ZEN3),
                      B(NO_SAFE_RET) | B(NO_IBPB_ENTRY)},
    [SUBJECT_GDS] = {F(GDS_MICROCODE) | F(GDS_LOCKED) | F(GUEST), B(GDS_OFF) | B(GDS_FORCED)},
    [SUBJECT_ITS] = {F(ITS_SPARES_HOST), B(NO_ITS)},
    [SUBJECT_TSA] = {F(TSA_MICROCODE), B(TSA_OFF)},
    [SUBJECT_VMSCAPE] = {0, B(VMSCAPE_OFF) | B(NO_KVM)},
};

/* Kernels add and drop these fields as a matter of method. */
#define MINOR_SUBJECTS (BIT(SUBJECT_FIRMWARE_IBRS) | BIT(SUBJECT_RSB))

typedef struct Fitter {
    const X86Evidence *evidence;
    const X86Requests *requests;
    Mode shown[SUBJECT_COUNT];
    uint64_t certain; /* facts that cpuinfo states */
    X86Fit fit;
} Fitter;

static const Part *shown_part(const X86Evidence *evidence, Subject subject, const char *name) {
    return evidence->statuses[subject] ? status_part(evidence->statuses[subject], name) : NULL;
}

static Mode smt_shown(const X86Evidence *evidence) {
    if (cpu_lacks_smt(evidence->cpu))
        return MODE_AUTO;
    if (evidence->cpu->smt != TRISTATE_UNKNOWN)
        return evidence->cpu->smt == TRISTATE_YES ? MODE_OFF : MODE_ON;
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const Part *smt = shown_part(evidence, subject, PART_SMT);
        if (smt && smt->level != LEVEL_HIDDEN && !(smt->traits & TRAIT_FIXED))
            return streq(smt->technique, "off") ? MODE_ON : MODE_OFF;
    }
    return MODE_AUTO;
}

static void read_lines(Fitter *fitter) {
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const Status *status = fitter->evidence->statuses[subject];
        const Mode shown = fitter->shown[subject] = status ? x86_mode_shown(subject, status) : MODE_AUTO;
        if (shown == MODE_FOREIGN)
            fitter->fit.foreign |= BIT(subject);
        const bool is_field = subject == SUBJECT_BHI || subject == SUBJECT_PBRSB;
        if (shown != MODE_UNAFFECTED &&
            (shown != MODE_AUTO || (status && status_has_parts(status) && !is_field)))
            fitter->fit.machine.affected |= BIT(subject);
    }
    /* The line about eBPF hides these fields, and is shown only where they would matter. */
    if (fitter->shown[SUBJECT_EBPF] == MODE_OFF &&
        streq(fitter->evidence->cpu->signature.vendor, VENDOR_INTEL))
        fitter->fit.machine.affected |= BIT(SUBJECT_BHI) | BIT(SUBJECT_PBRSB);
    fitter->shown[SUBJECT_SMT] = smt_shown(fitter->evidence);
    /* While the siblings are off, the kernel leaves out "STIBP: conditional". */
    if (fitter->shown[SUBJECT_STIBP] == MODE_AUTO && fitter->shown[SUBJECT_SMT] == MODE_ON &&
        shown_part(fitter->evidence, SUBJECT_IBPB, PART_IBPB))
        fitter->shown[SUBJECT_STIBP] = MODE_CONDITIONAL;
}

static void guess(Fitter *fitter, uint64_t facts, bool hold) {
    fitter->fit.machine.facts |= hold ? facts : 0;
}

/* Many a capture has a shortened list of flags, so only the presence of one is beyond doubt. */
static void guess_by_flag(Fitter *fitter, uint64_t facts, const char *flag, bool otherwise) {
    const Cpu *cpu = fitter->evidence->cpu;
    const bool is_listed = cpu_has_flag(cpu, flag) == TRISTATE_YES;
    const bool list_is_whole = cpu_has_flag(cpu, "ibpb") == TRISTATE_YES;

    guess(fitter, facts, is_listed || (otherwise && !list_is_whole));
    if (is_listed && __builtin_popcountll(facts) == 1)
        fitter->certain |= facts;
}

static void guess_vendor(Fitter *fitter) {
    const Signature *signature = &fitter->evidence->cpu->signature;
    const Mode retbleed = fitter->shown[SUBJECT_RETBLEED];
    const bool looks_amd = fitter->fit.machine.affected & (BIT(SUBJECT_SRSO) | BIT(SUBJECT_TSA)) ||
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
    const Cpu *cpu = fitter->evidence->cpu;
    const uint64_t affected = fitter->fit.machine.affected;
    const Part *mds_smt = shown_part(fitter->evidence, SUBJECT_MDS, PART_SMT);
    const bool has_microcode = fitter->shown[SUBJECT_IBPB] != MODE_UNAVAILABLE;
    const bool has_tsx = affected & BIT(SUBJECT_TAA) && fitter->shown[SUBJECT_TAA] != MODE_NO_TSX;

    guess_vendor(fitter);
    const bool amd = fitter->fit.machine.facts & F(AMD), zen5 = amd && cpu->signature.family >= 0x1a;
    guess(fitter, F(GUEST), cpu->hypervisor || (mds_smt && mds_smt->level == LEVEL_HIDDEN));
    guess(fitter, F(SMT), !cpu_lacks_smt(cpu));
    guess(fitter, F(STORE_BUFFER_ONLY),
          cpu_has_bug(cpu, "msbds_only") == TRISTATE_YES ||
              (mds_smt && streq(mds_smt->technique, "clearing on idle")));
    guess_by_flag(fitter, F(IBPB), "ibpb", has_microcode);
    guess_by_flag(fitter, F(IBRS), "ibrs", has_microcode && !amd);
    guess_by_flag(fitter, F(STIBP), "stibp", has_microcode);
    guess_by_flag(fitter, F(SSBD), "ssbd", has_microcode);
    guess_by_flag(fitter, F(EIBRS), "ibrs_enhanced",
                  has_microcode && (zen5 || affected & BIT(SUBJECT_PBRSB) ||
                                    (affected & (BIT(SUBJECT_BHI) | BIT(SUBJECT_ITS)) && !cpu->hypervisor)));
    guess_by_flag(fitter, F(MDS_MICROCODE) | F(TAA_MICROCODE), "md_clear", has_microcode);
    guess_by_flag(fitter, F(MMIO_MICROCODE) | F(RFDS_MICROCODE), "flush_l1d", has_microcode);
    guess(fitter, F(SRBDS_MICROCODE) | F(GDS_MICROCODE) | F(TSA_MICROCODE) | F(SRSO_MICROCODE),
          has_microcode);
    guess(fitter, F(PREFERS_STIBP),
          amd && cpu->signature.family >= 0x19 && fitter->fit.machine.facts & F(EIBRS));
    /* The register that would announce it comes with this flag. */
    guess(fitter, F(RETURNS_USE_HISTORY),
          fitter->shown[SUBJECT_BHI] != MODE_HARDWARE &&
              (cpu_has_flag(cpu, "arch_capabilities") == TRISTATE_YES ||
               cpu_has_flag(cpu, "ibpb") != TRISTATE_YES));
    guess(fitter, F(TSX), has_tsx);
    /* The switch came with the CPUs that are free of MDS. */
    guess(fitter, F(TSX_CONTROL), !has_tsx || !(affected & BIT(SUBJECT_MDS)));
    guess(fitter, F(SECCOMP_BY_DEFAULT), fitter->fit.machine.version < LINUX(5, 16));
}

/* Some lines do not tell two modes apart. */
static bool look_alike(const X86Machine *machine, Subject subject, Mode decided, Mode shown) {
    if (shown == MODE_AUTO || shown == decided)
        return true;
    switch (subject) {
    case SUBJECT_SMT:
        return decided == MODE_FORCED && shown == MODE_ON;
    case SUBJECT_STIBP:
        return (decided == MODE_FORCED && shown == MODE_ALWAYS) ||
               (decided == MODE_NOT_NEEDED && shown == MODE_CONDITIONAL);
    case SUBJECT_PTI:
        return shown == MODE_UNAFFECTED;
    case SUBJECT_ITS:
        return decided == MODE_GUESTS_ONLY && shown == MODE_OFF;
    case SUBJECT_RETBLEED:
        return x86_retbleed_is_futile(machine, decided) && shown == MODE_OFF;
    case SUBJECT_SRSO:
        return decided == MODE_OFF && shown == MODE_NO_MICROCODE && machine->version < SRSO_REWORDED;
    default:
        return false;
    }
}

static uint64_t contradictions(Fitter *fitter) {
    uint64_t found = 0;

    x86_decide(&fitter->fit.machine, fitter->requests, &fitter->fit.decisions);
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++)
        if (!look_alike(&fitter->fit.machine, subject, fitter->fit.decisions.of[subject].mode,
                        fitter->shown[subject]))
            found |= BIT(subject);
    return found;
}

static int badness(uint64_t contradicted, uint64_t flipped) {
    return 64 * __builtin_popcountll(contradicted & ~MINOR_SUBJECTS) +
           8 * __builtin_popcountll(contradicted & MINOR_SUBJECTS) + __builtin_popcountll(flipped);
}

/* Flips the fewest of the free bits that put the subject right, if that puts nothing else wrong. */
static void correct(Fitter *fitter, Subject subject, uint64_t *bits, uint64_t free) {
    const uint64_t original = *bits;
    uint64_t best = 0;
    int least = badness(fitter->fit.contradicted, 0);

    if (!(fitter->fit.contradicted & BIT(subject)))
        return;
    for (uint64_t flipped = free; flipped; flipped = (flipped - 1) & free) {
        *bits = original ^ flipped;
        const uint64_t contradicted = contradictions(fitter);
        if (!(contradicted & BIT(subject)) && badness(contradicted, flipped) <= least) {
            least = badness(contradicted, flipped);
            best = flipped;
        }
    }
    *bits = original ^ best;
    fitter->fit.contradicted = contradictions(fitter);
}

static void correct_facts(Fitter *fitter) {
    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++)
        correct(fitter, subject, &fitter->fit.machine.facts, suspects[subject].facts & ~fitter->certain);
}

X86Fit x86_fit(const X86Evidence *evidence, const X86Requests *requests, int version, uint64_t build,
               bool infer_build) {
    Fitter fitter = {evidence, requests, .fit.machine = {.build = build, .version = version}};
    X86Fit *fit = &fitter.fit;

    read_lines(&fitter);
    guess_facts(&fitter);
    fit->contradicted = contradictions(&fitter);
    const uint64_t first_guess = fit->machine.facts;
    correct_facts(&fitter);

    for (Subject subject = 0; infer_build && subject < SUBJECT_COUNT; subject++)
        if (suspects[subject].builds)
            correct(&fitter, subject, &fit->machine.build, suspects[subject].builds | B(NO_MITIGATIONS));
    /* Whatever was blamed on the CPU may be due to the build. */
    if (fit->machine.build != build) {
        fit->machine.facts = first_guess;
        fit->contradicted = contradictions(&fitter);
        correct_facts(&fitter);
    }

    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const Status *status = evidence->statuses[subject];
        const Mode shown = fitter.shown[subject];
        if (status && status_has_parts(status) && (!status->hides_parts || subject == SUBJECT_GUEST_FLUSH) &&
            subject != SUBJECT_L1TF && x86_is_printed(subject, &fit->decisions) &&
            (shown == MODE_AUTO || (BIT(subject) & fit->contradicted & MINOR_SUBJECTS)))
            fit->omitted |= BIT(subject);
    }
    fit->contradicted &= ~MINOR_SUBJECTS;
    return *fit;
}
