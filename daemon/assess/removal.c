#include "assess/removal.h"

#include "assess/cpu_lists.h"

static Assessment predict_without(const Assessment *now, const Parameters *removed,
                                  const BuildOptions *build) {
    CLEANUP(parameters_clear) Parameters kept = {0};

    FOREACH (parameter, &now->snapshot.parameters)
        if (!parameters_contain(removed, parameter))
            *LIST_ADD(&kept) = *parameter;
    return assessment_predict(now, &(BootPlan){"", &kept, build, build});
}

static bool opens(const Parameter *parameter, const AssessedFlaw *flaw, ProtectionId id) {
    FOREACH (opening, &flaw->openings)
        if (opening->by == parameter && opening->protection == id)
            return true;
    return false;
}

static bool add_once(Parameters *parameters, const Parameter *parameter) {
    if (parameters_contain(parameters, parameter))
        return false;
    *LIST_ADD(parameters) = *parameter;
    return true;
}

Removal removal_foresee(const Assessment *now, const AssessedFlaw *flaw, const Parameter *parameter,
                        const BuildOptions *build) {
    const Cpu *cpu = &now->snapshot.cpu;
    const Parameter *stops_loader = now->kernel.of[PROTECTION_MICROCODE].by;
    const BuildOptions unknown_build = {0};
    Removal removal = {0};

    for (bool grew = add_once(&removal.parameters, parameter); grew;) {
        AUTO_ASSESSMENT Assessment after =
            predict_without(now, &removal.parameters, build ? build : &unknown_build);
        const AssessedFlaw *left = assessment_flaw(&after, flaw->name);

        grew = false;
        FOREACH (opening, &left->openings)
            if (parameter == stops_loader || opens(parameter, flaw, opening->protection))
                grew |= add_once(&removal.parameters, opening->by);
        /* Without cpuinfo's flags, what the CPU offers is only a guess. */
        removal.needs_microcode = left->lacks_microcode && cpu_has_flag(cpu, "ibpb") != TRISTATE_UNKNOWN;
        removal.changes_nothing = streq(left->line, flaw->line);
        removal.lacked_option = build && build->installed ? left->lacked_option : NULL;
    }
    if (removal.needs_microcode && stops_loader && !cpu_is_guest(cpu) &&
        !flaw_has_no_microcode(now->knowledge, flaw->info, cpu)) {
        add_once(&removal.parameters, stops_loader);
        removal.needs_microcode = false;
    }
    removal.changes_nothing &= removal.needs_microcode;
    return removal;
}

char *removal_format(const Removal *removal) {
    AUTO_FREE char *names = parameters_join(&removal->parameters);

    return string_format("the boot parameter%s %s", removal->parameters.count > 1 ? "s" : "", names);
}
