#include "assess/models.h"

/* Yes if either is, and no only if both are. */
static Tristate either(Tristate a, Tristate b) {
    if (a == TRISTATE_YES || b == TRISTATE_YES)
        return TRISTATE_YES;
    return a == TRISTATE_NO && b == TRISTATE_NO ? TRISTATE_NO : TRISTATE_UNKNOWN;
}

Tristate cpu_is_among(const CpuRanges *ranges, const Cpu *cpu) {
    Tristate found = TRISTATE_NO;

    FOREACH (range, ranges)
        found = either(found, cpu_range_contains(range, &cpu->signature));
    return found;
}

static Tristate cpu_is_in_groups(const CpuGroups *groups, const Cpu *cpu) {
    Tristate found = TRISTATE_NO;

    FOREACH (group, groups) {
        /* Some members of a listed model lack the unit that has the flaw. */
        const bool is_exempt = (group->needs_flag && cpu_has_flag(cpu, group->needs_flag) == TRISTATE_NO) ||
                               (group->needs_hybrid && !cpu->hybrid);
        if (!is_exempt)
            found = either(found, cpu_is_among(&group->cpus, cpu));
    }
    return found;
}

static bool vendor_is_listed(const CpuGroups *groups, const Cpu *cpu) {
    FOREACH (group, groups)
        FOREACH (range, &group->cpus)
            if (cpu_range_has_vendor(range, &cpu->signature))
                return true;
    return false;
}

Tristate flaw_affects(const Flaw *flaw, const Cpu *cpu) {
    if (cpu->architecture != ARCHITECTURE_UNKNOWN && !(flaw->architectures & 1U << cpu->architecture))
        return TRISTATE_NO;
    if (cpu_is_in_groups(&flaw->unaffected, cpu) == TRISTATE_YES)
        return TRISTATE_NO;
    /* A hypervisor may show any model, but it does not change the vendor. */
    if (flaw->affected.count == 0 || (cpu->hypervisor && vendor_is_listed(&flaw->affected, cpu)))
        return TRISTATE_UNKNOWN;
    return cpu_is_in_groups(&flaw->affected, cpu);
}

bool flaw_has_no_microcode(const Flaw *flaw, const Cpu *cpu) {
    return flaw && cpu_is_in_groups(&flaw->unfixable, cpu) == TRISTATE_YES;
}
