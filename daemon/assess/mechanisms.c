#include "assess/mechanisms.h"

static MechanismSet mechanisms_of(const Status *status) {
    MechanismSet set = 0;

    if (!status->understood)
        return MECHANISM_BIT(MECHANISM_OTHER);
    FOREACH (part, &status->parts)
        if (part->level > LEVEL_OFF)
            set |= part->mechanisms;
    return set;
}

/* SMT that the firmware keeps off would be off with mitigations=off too, and so costs nothing here. */
static bool smt_was_switched_off(const Assessment *assessment) {
    const Cpu *cpu = &assessment->snapshot.cpu;

    if (cpu->smt == TRISTATE_YES || assessment->settings.of[PROTECTION_ALL].stance == STANCE_OFF)
        return false;
    if (cpu->smt_control[0])
        return has_word("off forceoff", cpu->smt_control);
    return cpu->smt == TRISTATE_NO && assessment->settings.of[PROTECTION_SMT].by;
}

static MechanismSet drop_if(MechanismSet set, bool condition, Mechanism mechanism) {
    return condition ? set & ~MECHANISM_BIT(mechanism) : set;
}

void mechanisms_find(Assessment *assessment) {
    const Cpu *cpu = &assessment->snapshot.cpu;
    MechanismSet set = smt_was_switched_off(assessment) ? MECHANISM_BIT(MECHANISM_SMT_OFF) : 0;

    FOREACH_REPORTED (flaw, assessment) {
        flaw->mechanisms = mechanisms_of(&flaw->status);
        set |= flaw->mechanisms;
    }
    if (set & MECHANISM_BIT(MECHANISM_RETPOLINES) &&
        (streq(cpu->signature.vendor, VENDOR_AMD) || streq(cpu->signature.vendor, VENDOR_HYGON)))
        set ^= MECHANISM_BIT(MECHANISM_RETPOLINES) | MECHANISM_BIT(MECHANISM_RETPOLINES_AMD);

    /* One default put both on sandboxed tasks, and only the store bypass line tells of it. */
    set = drop_if(set, !(set & MECHANISM_BIT(MECHANISM_SSBD_SECCOMP)) || cpu->smt == TRISTATE_NO,
                  MECHANISM_STIBP_SECCOMP);
    set = drop_if(set, set & MECHANISM_BIT(MECHANISM_SSBD_SECCOMP), MECHANISM_SSBD_ON_REQUEST);

    /* One VERW serves every flaw that asks for it. */
    set = drop_if(set, set & MECHANISM_BIT(MECHANISM_VERW), MECHANISM_VERW_RFDS);
    assessment->mechanisms =
        drop_if(set,
                set & (MECHANISM_BIT(MECHANISM_VERW) | MECHANISM_BIT(MECHANISM_VERW_RFDS) |
                       MECHANISM_BIT(MECHANISM_VERW_TSA)),
                MECHANISM_VERW_ATTEMPTED);
}
