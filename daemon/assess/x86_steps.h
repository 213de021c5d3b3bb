/* What the steps of x86_decide() share. x86.c has their order. */
#pragma once

#include "assess/x86.h"

/* From here on the kernel first selects for each flaw alone, and then lets the choices move each other. */
#define TWO_ROUNDS_SINCE LINUX(6, 16)

#define KERNEL_OR_HOST (VECTOR_USER_KERNEL | VECTOR_GUEST_HOST)
#define BETWEEN_PEERS (VECTOR_USER_USER | VECTOR_GUEST_GUEST)

typedef struct Boot {
    const X86Machine *machine;
    const X86Requests *requests;
    int version;
    Umbrella umbrella;
    Decision v2_request; /* several steps go by what was asked of Spectre v2, not by what came of it */
    Decision *of;
} Boot;

static inline bool has(const Boot *boot, Fact fact) {
    return boot->machine->facts & BIT(fact);
}

static inline bool is_affected(const Boot *boot, Subject subject) {
    return (boot->machine->affected | boot->requests->declared_affected) & BIT(subject);
}

/* Plain nosmt can be undone at run time, so the kernel still prepares for siblings. */
static inline bool smt_is_possible(const Boot *boot) {
    return has(boot, FACT_SMT) && boot->requests->of[SUBJECT_SMT].mode != MODE_FORCED;
}

static inline bool mode_is_eibrs(Mode mode) {
    return mode == MODE_EIBRS || mode == MODE_EIBRS_RETPOLINE || mode == MODE_EIBRS_LFENCE;
}

static inline bool mode_has_retpolines(Mode mode) {
    return mode == MODE_RETPOLINE || mode == MODE_EIBRS_RETPOLINE;
}

/* Another mode, for the same reason. */
static inline Decision because(Decision reason, Mode mode) {
    return (Decision){mode, reason.by, reason.build};
}

/* That build option, or the one that it depends on, if this kernel is built so. Otherwise BUILD_USUAL. */
Build built(const Boot *boot, Build build);

/* MODE_OFF with its reason if none of these vectors is defended, and otherwise MODE_AUTO. */
Decision by_vectors(const Boot *boot, unsigned vectors);

/* Whether mitigations=off holds for this subject whatever its own parameter says. */
bool is_overruled(const Boot *boot, Subject subject);

/* The subject's own parameter, or else the build's default. */
Decision asked(const Boot *boot, Subject subject);

/* What is asked, after mitigations= has had its say. MODE_AUTO becomes `usual`. */
Decision wanted(const Boot *boot, Subject subject, Mode usual);

/* Switches SMT off if the subject's parameter or mitigations= allows that. */
void stop_smt_if_allowed(const Boot *boot, Subject subject);
void stop_smt(const Boot *boot, Decision decision);

/* x86_memory.c */
void decide_pti(Boot *boot);
void decide_v1(Boot *boot);
void decide_ssb(Boot *boot);
void decide_l1tf(Boot *boot);
void decide_guest_flush(Boot *boot);
void decide_huge_pages(Boot *boot);

/* x86_buffers.c */
void decide_tsx(Boot *boot);
void decide_clearing(Boot *boot);
void decide_srbds(Boot *boot);
void decide_gds(Boot *boot);
void decide_tsa(Boot *boot);

/* x86_branches.c */
void select_v2(Boot *boot);
void revise_v2(Boot *boot);
void decide_between_tasks(Boot *boot);
void decide_bhi(Boot *boot);
void decide_v2_extras(Boot *boot);
void decide_vmscape(Boot *boot);

/* x86_returns.c */
void select_retbleed(Boot *boot);
void select_srso(Boot *boot);
void select_its(Boot *boot);
void revise_retbleed(Boot *boot);
void revise_its(Boot *boot);
void revise_srso(Boot *boot);
