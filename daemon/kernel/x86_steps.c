#include "kernel/x86_steps.h"

const X86Protection x86_protections[PROTECTION_NAMED_COUNT] = {
    [PROTECTION_SMT] = {NULL, MODE_OFF},
    [PROTECTION_TSX] = {NULL, MODE_OFF, MODE_ON},
    [PROTECTION_PTI] = {PART_MAIN, MODE_FORCED, .overruled_until = VECTORS_SINCE},
    [PROTECTION_SPECTRE_V1] = {"swapgs", MODE_ON, .overruled_until = VECTORS_SINCE, .predates_option = true},
    [PROTECTION_SPECTRE_V2] = {PART_MAIN, MODE_FOREIGN, MODE_LFENCE, VECTORS_SINCE, .predates_option = true},
    [PROTECTION_EBPF] = {PART_EBPF, MODE_ON},
    [PROTECTION_RETBLEED] = {PART_MAIN, MODE_FOREIGN, .overruled_until = VECTORS_SINCE, SIBLINGS_IF_RUNNING,
                             true},
    [PROTECTION_IBPB] = {PART_IBPB, MODE_FOREIGN, .overruled_until = VECTORS_SINCE},
    [PROTECTION_FIRMWARE_IBRS] = {"IBRS_FW", MODE_ON},
    [PROTECTION_STIBP] = {PART_STIBP, MODE_FOREIGN},
    [PROTECTION_RSB] = {"RSB filling", MODE_ON},
    [PROTECTION_PBRSB] = {PART_PBRSB, MODE_ON},
    [PROTECTION_BHI] = {PART_BHI, MODE_ON, MODE_GUESTS_ONLY, VECTORS_SINCE},
    [PROTECTION_SSB] = {PART_MAIN, MODE_FOREIGN, .overruled_until = LINUX(6, 18), .predates_option = true},
    [PROTECTION_L1TF] = {PART_MAIN, MODE_FOREIGN, .overruled_until = VECTORS_SINCE, .predates_option = true},
    [PROTECTION_EPT] = {NULL, MODE_ON},
    [PROTECTION_GUEST_FLUSH] = {PART_VMX, MODE_FOREIGN, .siblings = SIBLINGS_ALWAYS},
    [PROTECTION_HUGE_PAGES] = {PART_MAIN, MODE_ON},
    [PROTECTION_MDS] = {PART_MAIN, MODE_ON, .overruled_until = VECTORS_SINCE, SIBLINGS_ALWAYS, true},
    [PROTECTION_TAA] = {PART_MAIN, MODE_ON, .overruled_until = VECTORS_SINCE, SIBLINGS_IF_RUNNING, true},
    [PROTECTION_MMIO] = {PART_MAIN, MODE_ON, .overruled_until = LINUX(6, 18), SIBLINGS_IF_RUNNING, true},
    [PROTECTION_RFDS] = {PART_MAIN, MODE_ON, .overruled_until = VECTORS_SINCE},
    [PROTECTION_SRBDS] = {PART_MAIN, MODE_ON, .overruled_until = VECTORS_SINCE, .predates_option = true},
    [PROTECTION_SRSO] = {PART_MAIN, MODE_FOREIGN, .overruled_until = VECTORS_SINCE},
    [PROTECTION_GDS] = {PART_MAIN, MODE_FORCED, .overruled_until = VECTORS_SINCE, .predates_option = true},
    [PROTECTION_ITS] = {PART_MAIN, MODE_ON, MODE_GUESTS_ONLY, VECTORS_SINCE},
    [PROTECTION_TSA] = {PART_MAIN, MODE_ON, .overruled_until = VECTORS_SINCE},
    [PROTECTION_VMSCAPE] = {PART_MAIN, MODE_ON, .overruled_until = VECTORS_SINCE},
};

const ProtectionId x86_order[] = {
    PROTECTION_SMT,           PROTECTION_TSX,        PROTECTION_PTI,      PROTECTION_SPECTRE_V1,
    PROTECTION_SPECTRE_V2,    PROTECTION_EBPF,       PROTECTION_RETBLEED, PROTECTION_IBPB,
    PROTECTION_FIRMWARE_IBRS, PROTECTION_STIBP,      PROTECTION_RSB,      PROTECTION_PBRSB,
    PROTECTION_BHI,           PROTECTION_SSB,        PROTECTION_L1TF,     PROTECTION_EPT,
    PROTECTION_GUEST_FLUSH,   PROTECTION_HUGE_PAGES, PROTECTION_MDS,      PROTECTION_TAA,
    PROTECTION_MMIO,          PROTECTION_RFDS,       PROTECTION_SRBDS,    PROTECTION_SRSO,
    PROTECTION_GDS,           PROTECTION_ITS,        PROTECTION_TSA,      PROTECTION_VMSCAPE,
    PROTECTION_NONE};

ProtectionId x86_decided_as(ProtectionId id) {
    /* Against Retbleed it is STIBP that keeps the siblings apart. */
    if (id == PROTECTION_RETBLEED_SIBLINGS)
        return PROTECTION_STIBP;
    return id < PROTECTION_NAMED_COUNT && x86_protections[id].on != MODE_AUTO ? id : PROTECTION_NONE;
}

Build built_as(const X86Boot *boot, Build build) {
    /* From arch/x86/Kconfig. */
    static const Build needs[BUILD_DEFAULTS] = {
        [BUILD_NO_RETURN_THUNK] = BUILD_NO_RETPOLINE, [BUILD_NO_UNTRAIN] = BUILD_NO_RETURN_THUNK,
        [BUILD_NO_STUFFING] = BUILD_NO_RETURN_THUNK,  [BUILD_NO_SAFE_RET] = BUILD_NO_RETURN_THUNK,
        [BUILD_NO_ITS] = BUILD_NO_RETURN_THUNK,
    };
    Build found = BUILD_USUAL;

    if (build >= BUILD_NO_PTI && boot->machine->build & BIT(BUILD_NO_MITIGATIONS))
        return BUILD_NO_MITIGATIONS;
    for (; build != BUILD_USUAL; build = build < BUILD_DEFAULTS ? needs[build] : BUILD_USUAL)
        if (boot->machine->build & BIT(build))
            found = build;
    return found;
}

Decision by_vectors(const X86Boot *boot, unsigned vectors) {
    const unsigned guests = VECTOR_GUEST_HOST | VECTOR_GUEST_GUEST;
    const bool has_no_guests = boot->version >= VECTORS_SINCE && built_as(boot, BUILD_NO_KVM);

    if (built_as(boot, BUILD_NO_MITIGATIONS))
        return (Decision){MODE_OFF, .build = BUILD_NO_MITIGATIONS};
    if (has_no_guests && !(vectors & ~guests))
        return (Decision){MODE_OFF, .build = BUILD_NO_KVM};

    const Parameter *closer = umbrella_closer(&boot->umbrella, has_no_guests ? vectors & ~guests : vectors);
    return (Decision){closer ? MODE_OFF : MODE_AUTO, closer};
}

static unsigned vectors_of(const X86Boot *boot, ProtectionId id) {
    const unsigned vectors = knowledge_protection(boot->machine->knowledge, id)->vectors;

    /* BHI's file names the vectors of the whole protection. The part for guests stays on without them. */
    if (id == PROTECTION_BHI && vectors)
        return vectors | VECTOR_GUEST_HOST;
    return id == PROTECTION_GDS && vectors == VECTOR_ANY ? vectors | VECTOR_CROSS_THREAD : vectors;
}

Decision by_own_vectors(const X86Boot *boot, ProtectionId id) {
    return vectors_of(boot, id) ? by_vectors(boot, vectors_of(boot, id)) : (Decision){MODE_AUTO};
}

Decision by_some_own_vectors(const X86Boot *boot, ProtectionId id, unsigned vectors) {
    const unsigned shared = vectors & vectors_of(boot, id);

    return shared ? by_vectors(boot, shared) : by_own_vectors(boot, id);
}

Decision request_of(const X86Boot *boot, ProtectionId id) {
    const Decision request = boot->requests->of[id];
    const ProtectionId owner = id == PROTECTION_IBPB ? PROTECTION_SPECTRE_V2 : id; /* they share one option */
    const bool has_option = knowledge_protection(boot->machine->knowledge, owner)->default_option != NULL;
    const Build off = has_option ? built_as(boot, BUILD_OFF(owner)) : BUILD_USUAL;

    if (boot->version < x86_protections[id].overruled_until && vectors_of(boot, id) &&
        (boot->umbrella.off || built_as(boot, BUILD_NO_MITIGATIONS)))
        return by_vectors(boot, VECTOR_ANY);
    return off && !request.by ? (Decision){MODE_OFF, .build = off} : request;
}

Decision request_or_usual(const X86Boot *boot, ProtectionId id, Mode usual) {
    const Decision request = request_of(boot, id), vectors = by_own_vectors(boot, id);

    /* Of an umbrella and a switch that it implies, the umbrella is the reason. */
    if (vectors.mode == MODE_OFF && (request.mode == MODE_AUTO || request.mode == MODE_OFF))
        return vectors;
    return request.mode == MODE_AUTO ? with_mode(request, usual) : request;
}

void stop_smt(const X86Boot *boot, Decision decision) {
    Decision *smt = &boot->of[PROTECTION_SMT];

    if (smt->mode == MODE_ON || (smt->mode == MODE_OFF && decision.mode == MODE_FORCED_OFF))
        *smt = decision;
}

void stop_smt_if_allowed(const X86Boot *boot, ProtectionId id) {
    const Parameter *by = boot->umbrella.nosmt ? boot->umbrella.nosmt : boot->requests->nosmt[id];

    if (by)
        stop_smt(boot, (Decision){MODE_OFF, by});
}

/* In the order of cpu_select_mitigations(): a step may read what those before it have decided. */
static void (*const steps[])(X86Boot *) = {
    decide_tsx,         decide_pti,        decide_v1,      select_v2,
    select_retbleed,    decide_ssb,        decide_l1tf,    decide_clearing,
    decide_srbds,       select_srso,       decide_gds,     select_its,
    decide_tsa,

    revise_v2,          revise_retbleed,   revise_its,     decide_between_tasks,
    decide_bhi,         revise_srso,       decide_vmscape, decide_v2_extras,

    decide_guest_flush, decide_huge_pages,
};

/* The siblings can be switched on and off after boot. */
static void revise_smt(const X86Boot *boot) {
    Decision *smt = &boot->of[PROTECTION_SMT];

    if (!has_fact(boot, FACT_SMT))
        *smt = (Decision){MODE_UNAFFECTED};
    else if (smt->mode == MODE_ON && has_fact(boot, FACT_SMT_SET_OFF))
        *smt = (Decision){MODE_OFF};
    else if (smt->mode != MODE_ON && has_fact(boot, FACT_SMT_SET_ON))
        *smt = (Decision){MODE_ON};
}

void x86_decide(const X86Machine *machine, const X86Requests *requests, X86Decisions *ret) {
    X86Boot boot = {machine, requests, machine->version, .of = ret->of};

    *ret = (X86Decisions){0};
    if (!built_as(&boot, BUILD_NO_MITIGATIONS))
        boot.umbrella = requests->umbrella;
    boot.of[PROTECTION_SMT] = request_or_usual(&boot, PROTECTION_SMT, MODE_ON);
    FOREACH_ROW (step, steps)
        (*step)(&boot);
    revise_smt(&boot);
}
