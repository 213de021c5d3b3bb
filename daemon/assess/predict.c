#include "assess/predict.h"

#include "assess/assess.h"
#include "assess/effects.h"

#define OLD_MICROCODE_SINCE LINUX(6, 16)

static int planned_version(const KernelModel *running, const Snapshot *now, const char *release) {
    const int version = kernel_version(release);
    const bool same_series = version / 1000 == kernel_version(now->host.kernel) / 1000;
    /* Debian's 6.1.0-50 is some 6.1.N, and hardly an earlier one than that which runs. */
    const bool hides_patch_level = version % 1000 == 0;

    return version == 0 || (same_series && (running->is_backport || hides_patch_level)) ? running->version
                                                                                        : version;
}

/* What was only inferred about the running build is not known to be any different in the next. */
static uint64_t planned_build(const Assessment *now, const KernelModel *running, const BootPlan *plan,
                              int version) {
    const uint64_t current = running->fit.machine.build;

    if (!running->is_x86 || !plan->build->installed)
        return current;
    return x86_build_of(now->knowledge, plan->build, version < X86_RULES_END ? plan->running_build : NULL) |
           (plan->running_build->installed ? 0 : current);
}

static bool siblings_are_off(const KernelModel *model) {
    return model->is_x86 ? model->fit.decisions.of[PROTECTION_SMT].mode != MODE_ON
                         : model->of[PROTECTION_SMT].by != NULL;
}

static void foresee_flag(Cpu *cpu, const char *flag, bool now, bool next) {
    if (now != next)
        cpu_note_flag(cpu, flag, next ? TRISTATE_YES : TRISTATE_NO);
}

static void foresee_cpu(const KernelModel *running, const KernelModel *planned, Cpu *cpu) {
    const Decision *now = running->fit.decisions.of, *next = planned->fit.decisions.of;
    const bool off = siblings_are_off(planned);

    if (off != siblings_are_off(running) && !cpu_lacks_smt(cpu)) {
        cpu->smt = off ? TRISTATE_NO : TRISTATE_YES;
        STRING_SET(cpu->smt_control, off ? "off" : "on");
    }
    foresee_flag(cpu, "pti", now[PROTECTION_PTI].mode == MODE_ON, next[PROTECTION_PTI].mode == MODE_ON);
    foresee_flag(cpu, "avx", now[PROTECTION_GDS].mode != MODE_FORCED,
                 next[PROTECTION_GDS].mode != MODE_FORCED);
}

/* NULL if the line stays. Both sides are put in the next kernel's words, so that a rewording moves nothing.
 */
static char *foresee_line(const KernelModel *running, const KernelModel *planned, const AssessedFlaw *flaw) {
    const X86Fit *next = &planned->fit;

    if (!kernel_model_covers(running, flaw->name))
        return NULL;
    AUTO_FREE char *before = x86_line(flaw->name, &next->machine, &running->fit.decisions, next->omitted);
    AUTO_FREE char *after = x86_line(flaw->name, &next->machine, &next->decisions, next->omitted);
    if (!after || streq(before, after))
        return NULL;
    const bool loads_module =
        status_part(&flaw->status, PART_MODULE) && next->decisions.of[PROTECTION_SPECTRE_V2].mode != MODE_OFF;
    return string_format("%s%s", after, loads_module ? " - vulnerable module loaded" : "");
}

static void foresee_files(const Assessment *now, const KernelModel *running, const KernelModel *planned,
                          Snapshot *snapshot) {
    const bool forgets_microcode =
        running->version >= OLD_MICROCODE_SINCE && planned->version < OLD_MICROCODE_SINCE;

    FOREACH (file, &now->snapshot.vulnerabilities) {
        const AssessedFlaw *flaw = assessment_flaw(now, file->name);
        if (forgets_microcode && flaw->info && flaw->info->about_microcode && status_has_parts(&flaw->status))
            continue;

        Vulnerability *next = LIST_ADD(&snapshot->vulnerabilities);
        STRING_SET(next->name, file->name);
        next->raw = foresee_line(running, planned, flaw);
        if (next->raw)
            continue;
        next->raw = string_copy(file->raw);
        next->problem = string_copy(file->problem);
        next->last_known = string_copy(file->last_known);
    }
}

static bool boots_the_same(const Snapshot *now, const Snapshot *next, const BootPlan *plan) {
    return streq(now->host.kernel, next->host.kernel) &&
           parameters_equal(&now->parameters, &next->parameters) &&
           (!plan->build->installed || build_options_equal(plan->build, plan->running_build));
}

Assessment assessment_predict(const Assessment *now, const BootPlan *plan) {
    const KernelModel *running = &now->kernel;
    const BootLines lines = assessment_lines(now);
    Snapshot snapshot = {.time_s = now->snapshot.time_s, .cpu = now->snapshot.cpu};

    STRING_SET(snapshot.host.kernel, or_else(plan->kernel, now->snapshot.host.kernel));
    FOREACH (parameter, plan->parameters)
        *LIST_ADD(&snapshot.parameters) = *parameter;

    /* The decisions come first, and the rest follows from them. */
    const bool is_same = boots_the_same(&now->snapshot, &snapshot, plan);
    const int version = planned_version(running, &now->snapshot, snapshot.host.kernel);
    const KernelModel planned = kernel_model_foresee(&lines, running, &snapshot.parameters, version,
                                                     planned_build(now, running, plan, version));

    /* Where the steps reach, they give the lines that the kernel will print. The grammar reads those as it
     * will read the real ones, so that a warning and the alert after it cannot disagree. */
    foresee_cpu(running, is_same ? running : &planned, &snapshot.cpu);
    foresee_files(now, running, is_same ? running : &planned, &snapshot);
    Assessment next = assessment_begin(now->knowledge, &snapshot);
    next.kernel = planned;
    FOREACH_REPORTED (flaw, &next)
        if (!streq(flaw->line, assessment_flaw(now, flaw->name)->line))
            flaw->origin = FLAW_PREDICTED;

    /* Elsewhere there is no line to print, and the parts themselves move. A boot like the running one needs
     * no rule, and so raises no doubt. */
    if (!is_same)
        foresee_by_plain_rule(now, plan, &next);
    assessment_conclude(&next);
    if (!streq(now->snapshot.host.kernel, next.snapshot.host.kernel))
        effects_allow_for_other_kernel(&next);
    if (!is_same)
        doubts_find(now, plan, &next);
    return next;
}

bool prediction_loses_microcode(const Assessment *now, const Assessment *next) {
    return next->kernel.of[PROTECTION_MICROCODE].by && !cpu_is_guest(&now->snapshot.cpu) &&
           !now->kernel.of[PROTECTION_MICROCODE].by;
}
