/* Flaws in the prediction of indirect branches: Spectre v2 with all its fields, and VMSCAPE. */
#include "assess/x86_steps.h"

/* What keeps the kernel from using this technique, or NULL. */
static const char *v2_obstacle(const Boot *boot, Mode mode) {
    const bool needs_thunks = mode_has_retpolines(mode) || mode == MODE_LFENCE || mode == MODE_EIBRS_LFENCE;

    if (needs_thunks && built(boot, BUILD_NO_RETPOLINE))
        return "this kernel is built without retpolines";
    if (mode_is_eibrs(mode) && !has(boot, FACT_EIBRS))
        return "this CPU has no enhanced IBRS";
    if (mode == MODE_IBRS && built(boot, BUILD_NO_IBRS_ENTRY))
        return "this kernel is built without IBRS";
    if (mode == MODE_IBRS && !(has(boot, FACT_INTEL) && has(boot, FACT_IBRS)))
        return "it needs an Intel CPU with IBRS";
    return NULL;
}

void select_v2(Boot *boot) {
    const Build no_retpolines = built(boot, BUILD_NO_RETPOLINE);
    const Decision vectors = by_vectors(boot, KERNEL_OR_HOST);
    Decision *request = &boot->v2_request, *v2 = &boot->of[SUBJECT_V2];

    *request = asked(boot, SUBJECT_V2);
    const char *obstacle = v2_obstacle(boot, request->mode);
    if (obstacle)
        *request = (Decision){MODE_AUTO};

    if (!is_affected(boot, SUBJECT_V2))
        *v2 = (Decision){MODE_UNAFFECTED};
    else if (vectors.mode == MODE_OFF && (request->mode == MODE_AUTO || request->mode == MODE_OFF))
        *v2 = vectors;
    else if (request->mode != MODE_AUTO && request->mode != MODE_FORCED)
        *v2 = *request;
    else if (has(boot, FACT_EIBRS))
        *v2 = because(*request, MODE_EIBRS);
    else
        *v2 =
            no_retpolines ? (Decision){MODE_OFF, .build = no_retpolines} : because(*request, MODE_RETPOLINE);
    v2->lacks = obstacle;
}

/* Intel's defence against Retbleed is IBRS, which then takes the place of retpolines. */
void revise_v2(Boot *boot) {
    const bool two_rounds = boot->version >= TWO_ROUNDS_SINCE;
    const Mode request = boot->v2_request.mode;
    const Decision retbleed = two_rounds ? boot->of[SUBJECT_RETBLEED] : asked(boot, SUBJECT_RETBLEED);
    const Build no_ibrs = built(boot, BUILD_NO_IBRS_ENTRY);
    Decision *v2 = &boot->of[SUBJECT_V2];

    if ((request != MODE_AUTO && (two_rounds || request != MODE_FORCED)) || mode_is_eibrs(v2->mode) ||
        !is_affected(boot, SUBJECT_RETBLEED) || !has(boot, FACT_INTEL) || !has(boot, FACT_IBRS) ||
        retbleed.mode == MODE_OFF || retbleed.mode == MODE_STUFF)
        return;
    if (!no_ibrs)
        *v2 = (Decision){MODE_IBRS, v2->mode == MODE_OFF ? retbleed.by : v2->by, .lacks = v2->lacks};
    else if (v2->mode != MODE_OFF)
        v2->build = no_ibrs;
}

static Decision decide_stibp(const Boot *boot, Decision request) {
    const Decision retbleed = boot->of[SUBJECT_RETBLEED], threads = by_vectors(boot, VECTOR_CROSS_THREAD);
    const bool for_retbleed = retbleed.mode == MODE_UNTRAIN || retbleed.mode == MODE_IBPB;

    if (mode_is_eibrs(boot->of[SUBJECT_V2].mode) && !has(boot, FACT_AMD))
        return (Decision){MODE_NOT_NEEDED};
    if (!has(boot, FACT_STIBP) || !smt_is_possible(boot))
        return (Decision){MODE_OFF};
    if (request.mode == MODE_OFF)
        return request;
    if (request.mode == MODE_FORCED)
        return because(request,
                       for_retbleed && boot->version >= TWO_ROUNDS_SINCE ? MODE_ALWAYS : MODE_FORCED);
    if (request.mode == MODE_AUTO && threads.mode == MODE_OFF)
        return threads;
    if (has(boot, FACT_PREFERS_STIBP) || for_retbleed)
        return (Decision){MODE_ALWAYS};
    /* It is the lack of a Retbleed mitigation that leaves it at this. */
    return because(retbleed.mode == MODE_OFF && has(boot, FACT_AMD) ? retbleed : request, MODE_CONDITIONAL);
}

/* spectre_v2=off takes the fields of its line along, unless the vectors have already done so. */
static bool follows_v2_off(const Boot *boot, Decision request, unsigned vectors) {
    return boot->v2_request.mode == MODE_OFF &&
           (request.mode != MODE_OFF || by_vectors(boot, vectors).mode != MODE_OFF);
}

void decide_between_tasks(Boot *boot) {
    const Decision v2 = boot->v2_request;
    Decision request = wanted(boot, SUBJECT_IBPB, MODE_AUTO), *ibpb = &boot->of[SUBJECT_IBPB];

    if (v2.mode == MODE_FORCED || follows_v2_off(boot, request, BETWEEN_PEERS))
        request = v2;
    *ibpb = request;
    if (!has(boot, FACT_IBPB))
        ibpb->mode = MODE_UNAVAILABLE;
    else if (request.mode == MODE_AUTO || request.mode == MODE_FORCED)
        ibpb->mode = request.mode == MODE_AUTO ? MODE_CONDITIONAL : MODE_ALWAYS;

    boot->of[SUBJECT_STIBP] = decide_stibp(boot, request);
}

static Decision wanted_bhi(const Boot *boot) {
    const Decision request = wanted(boot, SUBJECT_BHI, MODE_AUTO);
    const Decision kernel = by_vectors(boot, VECTOR_USER_KERNEL), host = by_vectors(boot, VECTOR_GUEST_HOST);

    if (follows_v2_off(boot, request, KERNEL_OR_HOST))
        return boot->v2_request;
    if (request.mode != MODE_AUTO)
        return request;
    /* Until 7.3.5, a host that need not fear its guests lost the protection from its programs too. */
    if (host.mode == MODE_OFF && boot->version < KERNEL_VERSION_OF(7, 3, 5))
        return host;
    return kernel.mode == MODE_OFF ? because(kernel, MODE_GUESTS_ONLY) : (Decision){MODE_ON};
}

void decide_bhi(Boot *boot) {
    Decision *bhi = &boot->of[SUBJECT_BHI];

    *bhi = wanted_bhi(boot);
    if (!is_affected(boot, SUBJECT_BHI))
        *bhi = (Decision){MODE_UNAFFECTED};
    else if (mode_has_retpolines(boot->of[SUBJECT_V2].mode) && !has(boot, FACT_RETURNS_USE_HISTORY))
        *bhi = (Decision){MODE_RETPOLINE, .lacks = "retpolines protect against BHI on this CPU anyway"};
    else if (bhi->mode != MODE_OFF && has(boot, FACT_BHI_CONTROL))
        *bhi = (Decision){MODE_HARDWARE, bhi->mode == MODE_ON ? bhi->by : NULL,
                          .lacks = "this CPU's own control covers programs and guests alike"};
}

static Decision decide_ebpf(const Boot *boot) {
    const Build allowed = built(boot, BUILD_EBPF_ALLOWED);

    if (has(boot, FACT_EBPF_SET_ALLOWED) || has(boot, FACT_EBPF_SET_FORBIDDEN))
        return (Decision){has(boot, FACT_EBPF_SET_ALLOWED) ? MODE_OFF : MODE_ON};
    if (boot->requests->of[SUBJECT_EBPF].by)
        return boot->requests->of[SUBJECT_EBPF];
    return (Decision){allowed ? MODE_OFF : MODE_ON, .build = allowed};
}

/* What comes with the main technique, and has no parameter of its own. */
void decide_v2_extras(Boot *boot) {
    const Decision v2 = boot->of[SUBJECT_V2];
    const bool runs = v2.mode != MODE_OFF && v2.mode != MODE_UNAFFECTED, eibrs = mode_is_eibrs(v2.mode);
    const bool uses_ibpb = has(boot, FACT_AMD) && has(boot, FACT_IBPB) && is_affected(boot, SUBJECT_RETBLEED);
    const bool guards_firmware = runs && has(boot, FACT_IBRS) && !eibrs && v2.mode != MODE_IBRS && !uses_ibpb;

    boot->of[SUBJECT_FIRMWARE_IBRS].mode = guards_firmware ? MODE_ON : MODE_OFF;
    boot->of[SUBJECT_RSB].mode =
        runs && (!eibrs || has(boot, FACT_FILLS_RSB_UNDER_EIBRS)) ? MODE_ON : MODE_OFF;
    boot->of[SUBJECT_PBRSB] = is_affected(boot, SUBJECT_PBRSB) ? because(v2, runs ? MODE_ON : MODE_OFF)
                                                               : (Decision){MODE_UNAFFECTED};
    boot->of[SUBJECT_EBPF] = decide_ebpf(boot);
}

void decide_vmscape(Boot *boot) {
    const Decision retbleed = boot->of[SUBJECT_RETBLEED], srso = boot->of[SUBJECT_SRSO];
    Decision *vmscape = &boot->of[SUBJECT_VMSCAPE];

    *vmscape = wanted(boot, SUBJECT_VMSCAPE, MODE_ON);
    if (!is_affected(boot, SUBJECT_VMSCAPE))
        *vmscape = (Decision){MODE_UNAFFECTED};
    else if (!has(boot, FACT_IBPB) && vmscape->mode != MODE_OFF)
        *vmscape = (Decision){MODE_OFF, .lacks = "this CPU is offered no IBPB"};
    else if (retbleed.mode == MODE_IBPB || srso.mode == MODE_GUESTS_ONLY)
        *vmscape =
            (Decision){MODE_IBPB, .kept_by = retbleed.mode == MODE_IBPB ? SUBJECT_RETBLEED : SUBJECT_SRSO};
}
