#include "assess/x86_steps.h"

static const struct {
    unsigned vectors; /* it is on by default while one of these is defended */
    Build off_by_default;
    int overruled_until; /* before this version, mitigations=off beats its own parameter */
} subjects[SUBJECT_COUNT] = {
    [SUBJECT_PTI] = {VECTOR_USER_KERNEL, BUILD_USUAL, LINUX(6, 17)},
    [SUBJECT_V1] = {VECTOR_USER_KERNEL, BUILD_V1_OFF, LINUX(6, 17)},
    [SUBJECT_V2] = {KERNEL_OR_HOST, BUILD_V2_OFF, LINUX(6, 17)},
    [SUBJECT_RETBLEED] = {KERNEL_OR_HOST, BUILD_RETBLEED_OFF, LINUX(6, 17)},
    [SUBJECT_IBPB] = {BETWEEN_PEERS, BUILD_V2_OFF, LINUX(6, 17)},
    [SUBJECT_BHI] = {KERNEL_OR_HOST, BUILD_BHI_OFF, LINUX(6, 17)},
    [SUBJECT_SSB] = {VECTOR_USER_USER, BUILD_SSB_OFF, LINUX(6, 18)},
    [SUBJECT_L1TF] = {KERNEL_OR_HOST, BUILD_L1TF_OFF, LINUX(6, 17)},
    [SUBJECT_MDS] = {VECTOR_ANY, BUILD_MDS_OFF, LINUX(6, 17)},
    [SUBJECT_TAA] = {VECTOR_ANY, BUILD_TAA_OFF, LINUX(6, 17)},
    [SUBJECT_MMIO] = {VECTOR_ANY, BUILD_MMIO_OFF, LINUX(6, 18)},
    [SUBJECT_RFDS] = {VECTOR_ANY, BUILD_RFDS_OFF, LINUX(6, 17)},
    [SUBJECT_SRBDS] = {VECTOR_ANY, BUILD_SRBDS_OFF, LINUX(6, 17)},
    [SUBJECT_SRSO] = {VECTOR_ANY, BUILD_USUAL, LINUX(6, 17)},
    [SUBJECT_GDS] = {VECTOR_ANY | VECTOR_CROSS_THREAD, BUILD_GDS_OFF, LINUX(6, 17)},
    [SUBJECT_ITS] = {KERNEL_OR_HOST, BUILD_USUAL, LINUX(6, 17)},
    [SUBJECT_TSA] = {VECTOR_ANY, BUILD_TSA_OFF, LINUX(6, 17)},
    [SUBJECT_VMSCAPE] = {VECTOR_GUEST_HOST, BUILD_VMSCAPE_OFF, LINUX(6, 17)},
};

Build built(const Boot *boot, Build build) {
    /* From arch/x86/Kconfig. */
    static const Build needs[BUILD_COUNT] = {
        [BUILD_NO_RETURN_THUNK] = BUILD_NO_RETPOLINE, [BUILD_NO_UNTRAIN] = BUILD_NO_RETURN_THUNK,
        [BUILD_NO_STUFFING] = BUILD_NO_RETURN_THUNK,  [BUILD_NO_SAFE_RET] = BUILD_NO_RETURN_THUNK,
        [BUILD_NO_ITS] = BUILD_NO_RETURN_THUNK,
    };
    Build found = BUILD_USUAL;

    if (build >= BUILD_NO_PTI && boot->machine->build & BIT(BUILD_NO_MITIGATIONS))
        return BUILD_NO_MITIGATIONS;
    for (; build != BUILD_USUAL; build = needs[build])
        if (boot->machine->build & BIT(build))
            found = build;
    return found;
}

Decision by_vectors(const Boot *boot, unsigned vectors) {
    const unsigned guests = VECTOR_GUEST_HOST | VECTOR_GUEST_GUEST;
    const bool has_no_guests = boot->version >= VECTORS_SINCE && built(boot, BUILD_NO_KVM);

    if (built(boot, BUILD_NO_MITIGATIONS))
        return (Decision){MODE_OFF, .build = BUILD_NO_MITIGATIONS};
    if (has_no_guests && !(vectors & ~guests))
        return (Decision){MODE_OFF, .build = BUILD_NO_KVM};

    const Parameter *closer = umbrella_closer(&boot->umbrella, has_no_guests ? vectors & ~guests : vectors);
    return (Decision){closer ? MODE_OFF : MODE_AUTO, closer};
}

bool is_overruled(const Boot *boot, Subject subject) {
    return boot->version < subjects[subject].overruled_until &&
           (boot->umbrella.off || built(boot, BUILD_NO_MITIGATIONS));
}

Decision asked(const Boot *boot, Subject subject) {
    const Decision request = boot->requests->of[subject];
    const Build off = built(boot, subjects[subject].off_by_default);

    if (is_overruled(boot, subject))
        return by_vectors(boot, VECTOR_ANY);
    return off && !request.by ? (Decision){MODE_OFF, .build = off} : request;
}

Decision wanted(const Boot *boot, Subject subject, Mode usual) {
    const Decision request = asked(boot, subject);
    const unsigned needed = subjects[subject].vectors;
    const Decision vectors = needed ? by_vectors(boot, needed) : (Decision){0};

    /* Of an umbrella and a switch that it implies, the umbrella is the reason. */
    if (vectors.mode == MODE_OFF && (request.mode == MODE_AUTO || request.mode == MODE_OFF))
        return vectors;
    return request.mode == MODE_AUTO ? because(request, usual) : request;
}

void stop_smt(const Boot *boot, Decision decision) {
    Decision *smt = &boot->of[SUBJECT_SMT];

    if (smt->mode == MODE_OFF || (smt->mode == MODE_ON && decision.mode == MODE_FORCED))
        *smt = decision;
}

void stop_smt_if_allowed(const Boot *boot, Subject subject) {
    const Parameter *by = boot->umbrella.nosmt ? boot->umbrella.nosmt : boot->requests->nosmt[subject];

    if (by)
        stop_smt(boot, (Decision){MODE_ON, by});
}
