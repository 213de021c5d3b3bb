#include "assess/x86_decide.h"

#include "assess/x86_steps.h"

/* In the order of cpu_select_mitigations(): a step may read what those before it have decided. */
static void (*const steps[])(Boot *) = {
    decide_tsx,         decide_pti,        decide_v1,      select_v2,
    select_retbleed,    decide_ssb,        decide_l1tf,    decide_clearing,
    decide_srbds,       select_srso,       decide_gds,     select_its,
    decide_tsa,

    revise_v2,          revise_retbleed,   revise_its,     decide_between_tasks,
    decide_bhi,         revise_srso,       decide_vmscape, decide_v2_extras,

    decide_guest_flush, decide_huge_pages,
};

/* The siblings can be switched on and off after boot. */
static void revise_smt(const Boot *boot) {
    Decision *smt = &boot->of[SUBJECT_SMT];

    if (!has(boot, FACT_SMT))
        *smt = (Decision){MODE_UNAFFECTED};
    else if (smt->mode == MODE_OFF && has(boot, FACT_SMT_SET_OFF))
        *smt = (Decision){MODE_ON};
    else if (smt->mode != MODE_OFF && has(boot, FACT_SMT_SET_ON))
        *smt = (Decision){MODE_OFF};
}

void x86_decide(const X86Machine *machine, const X86Requests *requests, X86Decisions *ret) {
    Boot boot = {machine, requests, machine->version, .of = ret->of};

    *ret = (X86Decisions){0};
    if (!built(&boot, BUILD_NO_MITIGATIONS))
        boot.umbrella = requests->umbrella;
    boot.of[SUBJECT_SMT] = wanted(&boot, SUBJECT_SMT, MODE_OFF);
    FOREACH_ROW (step, steps)
        (*step)(&boot);
    revise_smt(&boot);
}
