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

    if (cpu->smt == TRISTATE_YES || assessment->kernel.of[PROTECTION_ALL].level == LEVEL_OFF)
        return false;
    if (cpu->smt_control[0])
        return has_word("off forceoff", cpu->smt_control);
    return cpu->smt == TRISTATE_NO && assessment->kernel.of[PROTECTION_SMT].by;
}

/* By "nosmt" or through sysfs, as people also do for licences or for steady latency, and not as part of a
 * mitigation's own parameter. */
static bool smt_is_off_by_hand(const Assessment *assessment) {
    const Parameter *by = assessment->kernel.of[PROTECTION_SMT].by;

    return !by || knowledge_parameter(assessment->knowledge, by->name)->protection_id == PROTECTION_SMT;
}

/* pti=on isolates the page tables of any x86 CPU, whose line still reads "Not affected" (mm/pti.c). */
static bool pti_is_forced(const Assessment *assessment) {
    const Cpu *cpu = &assessment->snapshot.cpu;
    const Decision *setting = &assessment->kernel.of[PROTECTION_PTI];
    const AssessedFlaw *meltdown = assessment_flaw_of(assessment, PROTECTION_PTI);
    const bool is_asked_for = setting->by && setting->level == LEVEL_FULL && streq(setting->by->value, "on");

    return cpu->architecture == ARCHITECTURE_X86 && meltdown && meltdown->verdict == VERDICT_NOT_AFFECTED &&
           (is_asked_for || cpu_has_flag(cpu, "pti") == TRISTATE_YES);
}

/* Against TSA, AMD's only use of VERW, the line says "attempted" although nothing runs. The exception is a
 * guest on one of the older kernels that got the fix by backport (tsa_select_mitigation() in bugs.c). */
static bool attempts_nothing(const Assessment *assessment) {
    const Snapshot *snapshot = &assessment->snapshot;

    return streq(snapshot->cpu.signature.vendor, VENDOR_AMD) &&
           !(snapshot->cpu.hypervisor && kernel_version(snapshot->host.kernel) < kernel_version("6.16"));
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
    assessment->smt_is_off_by_hand = set & MECHANISM_BIT(MECHANISM_SMT_OFF) && smt_is_off_by_hand(assessment);
    set |= pti_is_forced(assessment) ? MECHANISM_BIT(MECHANISM_PTI) : 0;
    set = drop_if(set, attempts_nothing(assessment), MECHANISM_VERW_ATTEMPTED);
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
