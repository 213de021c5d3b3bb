#include "assess/predict.h"

#include "assess/assess.h"
#include "assess/doubts.h"
#include "assess/effects.h"
#include "assess/predict_parts.h"
#include "assess/x86_names.h"

#define OLD_MICROCODE_SINCE LINUX(6, 16)

static int planned_version(const Ruling *running, const Snapshot *now, const char *release) {
    const int version = kernel_version(release);
    const bool same_series = version / 1000 == kernel_version(now->host.kernel) / 1000;

    return version == 0 || (running->is_backport && same_series) ? running->version : version;
}

/* What was only inferred about the running build is not known to be any different in the next. */
static uint64_t planned_build(const Assessment *now, const Ruling *running, const BootPlan *plan,
                              int version) {
    const uint64_t current = running->fit.machine.build;

    if (!running->is_x86 || !plan->build->installed)
        return current;
    return x86_build_of(now->knowledge, plan->build, version < X86_RULES_END ? plan->running_build : NULL) |
           (plan->running_build->installed ? 0 : current);
}

static bool siblings_are_off(const Ruling *ruling) {
    return ruling->is_x86 ? ruling->fit.decisions.of[SUBJECT_SMT].mode != MODE_OFF
                          : ruling->settings.of[PROTECTION_SMT].by != NULL;
}

static void foresee_flag(Cpu *cpu, const char *flag, bool now, bool next) {
    if (now != next)
        cpu_note_flag(cpu, flag, next ? TRISTATE_YES : TRISTATE_NO);
}

static void foresee_cpu(const Ruling *running, const Ruling *planned, Cpu *cpu) {
    const Decision *now = running->fit.decisions.of, *next = planned->fit.decisions.of;
    const bool off = siblings_are_off(planned);

    if (off != siblings_are_off(running) && !cpu_lacks_smt(cpu)) {
        cpu->smt = off ? TRISTATE_NO : TRISTATE_YES;
        STRING_SET(cpu->smt_control, off ? "off" : "on");
    }
    foresee_flag(cpu, "pti", now[SUBJECT_PTI].mode == MODE_ON, next[SUBJECT_PTI].mode == MODE_ON);
    foresee_flag(cpu, "avx", now[SUBJECT_GDS].mode != MODE_FORCED, next[SUBJECT_GDS].mode != MODE_FORCED);
}

/* NULL if the line stays. Both sides are put in the next kernel's words, so that a rewording moves nothing.
 */
static char *foresee_line(const Ruling *running, const Ruling *planned, const AssessedFlaw *flaw) {
    const X86Fit *next = &planned->fit;

    if (!ruling_covers(running, flaw->name))
        return NULL;
    AUTO_FREE char *before = x86_line(flaw->name, &next->machine, &running->fit.decisions, next->omitted);
    AUTO_FREE char *after = x86_line(flaw->name, &next->machine, &next->decisions, next->omitted);
    if (!after || streq(before, after))
        return NULL;
    const bool loads_module =
        status_part(&flaw->status, PART_MODULE) && next->decisions.of[SUBJECT_V2].mode != MODE_OFF;
    return string_format("%s%s", after, loads_module ? " - vulnerable module loaded" : "");
}

static void foresee_files(const Assessment *now, const Ruling *running, const Ruling *planned,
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
    Snapshot snapshot = {.time_s = now->snapshot.time_s, .cpu = now->snapshot.cpu};

    STRING_SET(snapshot.host.kernel, or_else(plan->kernel, now->snapshot.host.kernel));
    FOREACH (parameter, plan->parameters)
        *LIST_ADD(&snapshot.parameters) = *parameter;
    if (boots_the_same(&now->snapshot, &snapshot, plan)) {
        const Ruling none = {0};
        foresee_files(now, &none, &none, &snapshot);
        return assess(now->knowledge, &snapshot, NULL);
    }

    AUTO_RULING Ruling running = ruling_explain(now, plan->running_build);
    const int version = planned_version(&running, &now->snapshot, snapshot.host.kernel);
    AUTO_RULING Ruling planned = ruling_foresee(now, &running, &snapshot.parameters, version,
                                                planned_build(now, &running, plan, version));
    foresee_cpu(&running, &planned, &snapshot.cpu);
    foresee_files(now, &running, &planned, &snapshot);

    Assessment next = assess(now->knowledge, &snapshot, NULL);
    FOREACH_REPORTED (flaw, &next)
        if (!streq(flaw->line, assessment_flaw(now, flaw->name)->line))
            flaw->origin = FLAW_PREDICTED;
    parts_foresee(now, &running, plan, &planned, &next);
    effects_set(&next, &planned);
    if (!streq(now->snapshot.host.kernel, next.snapshot.host.kernel))
        effects_allow_for_other_kernel(&next, &planned);
    assessment_conclude(&next);
    doubts_find(now, &running, plan, &planned, &next);
    return next;
}

bool prediction_loses_microcode(const Assessment *now, const Assessment *next) {
    return next->settings.of[PROTECTION_MICROCODE].by && !cpu_is_guest(&now->snapshot.cpu) &&
           !now->settings.of[PROTECTION_MICROCODE].by;
}
