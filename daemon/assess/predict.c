#include "assess/predict.h"

#include "assess/assess.h"
#include "assess/effects.h"
#include "assess/grammar.h"
#include "assess/mechanisms.h"

typedef struct Forecast {
    const Knowledge *knowledge;
    const Assessment *now;
    const BootPlan *plan;
    Assessment *next;
    Settings by_rules;                        /* the running boot's, by the same rules as the next one's */
    const BuildRule *lacks[PROTECTION_LIMIT]; /* the build option for want of which it is off */
} Forecast;

/* One protection in one line, now and next. */
typedef struct Subject {
    ProtectionId id;
    const Protection *protection;
    const AssessedFlaw *now;
    AssessedFlaw *next;
    bool *is_lost; /* whether the line's words already tell of a loss */
} Subject;

static bool next_kernel_lacks(const Forecast *forecast, const BuildRule *rule) {
    const Tristate next = build_options_have(forecast->plan->build, rule),
                   running = build_options_have(forecast->plan->running_build, rule);
    const AssessedFlaw *flaw = assessment_flaw_of(forecast->now, rule->protection_id);

    if (!forecast->plan->build->installed || running == TRISTATE_NO || next == TRISTATE_YES)
        return false;
    if (rule->technique && (!flaw || !streq(status_main(&flaw->status)->technique, rule->technique)))
        return false;
    if (rule->sets_default_only)
        return next == TRISTATE_NO && !forecast->next->settings.of[rule->protection_id].by;
    /* Kernels before 5.19 mitigate without the umbrella option. */
    return next == TRISTATE_NO || (running == TRISTATE_YES && !(rule->protection_id == PROTECTION_ALL &&
                                                                forecast->plan->is_older_kernel));
}

static void apply_build(Forecast *forecast) {
    FOREACH (each, &forecast->knowledge->builds) {
        const BuildRule *rule = *each;
        if (!next_kernel_lacks(forecast, rule))
            continue;
        FOREACH_PROTECTION (id, forecast->knowledge)
            if (!forecast->lacks[id] &&
                (id == rule->protection_id || (rule->protection_id == PROTECTION_ALL &&
                                               knowledge_protection(forecast->knowledge, id)->vectors)))
                forecast->lacks[id] = rule;
    }
}

static Stance stance_or_on(const Settings *settings, ProtectionId id) {
    return settings->of[id].stance == STANCE_DEFAULT ? STANCE_ON : settings->of[id].stance;
}

static Stance next_stance(const Forecast *forecast, ProtectionId id) {
    return forecast->lacks[id] ? STANCE_OFF : stance_or_on(&forecast->next->settings, id);
}

static bool verw_stays_on(const Forecast *forecast, const Protection *protection) {
    FOREACH_PROTECTION (other, forecast->knowledge)
        if (protection->shares_verw && knowledge_protection(forecast->knowledge, other)->shares_verw &&
            seen_is_running(protection_seen(forecast->now, other)) &&
            next_stance(forecast, other) != STANCE_OFF)
            return true;
    return false;
}

static bool would_be_lost(const Forecast *forecast, const Subject *subject) {
    const Status *status = &subject->now->status;
    const Cpu *cpu = &forecast->now->snapshot.cpu;
    const Stance next = next_stance(forecast, subject->id);
    const Seen seen = protection_seen_in(forecast->knowledge, subject->id, subject->now);

    /* A parameter that the running kernel passes over counts again only if something about it changes. */
    if (next == STANCE_ON ||
        (next <= stance_or_on(&forecast->by_rules, subject->id) && !subject->protection->shares_verw))
        return false;
    /* With TSX back the buffers are cleared instead, which leaves only sibling threads open. */
    if (subject->id == PROTECTION_TSX)
        return streq(status_main(status)->technique, TECHNIQUE_NO_TSX) && cpu->smt == TRISTATE_YES;
    /* The kernel objects to unprivileged eBPF only beside enhanced IBRS, or beside Arm's history clearing. */
    if (subject->id == PROTECTION_EBPF)
        return !status_part(status, PART_EBPF) &&
               (status_main(status)->mechanisms & MECHANISM_BIT(MECHANISM_EIBRS) ||
                (cpu->architecture == ARCHITECTURE_ARM && status_part(status, PART_BHI)));
    if (next == STANCE_NARROW)
        return seen == SEEN_ON;
    return seen_is_running(seen) && !verw_stays_on(forecast, subject->protection);
}

static const ValueInfo *hardening_in(const Knowledge *knowledge, const Settings *settings,
                                     const Subject *subject) {
    const Part *part = status_part(&subject->now->status, subject->protection->part);

    FOREACH_PROTECTION (id, knowledge) {
        const Parameter *by = settings->of[id].by;
        const ValueInfo *value = by ? knowledge_value(knowledge, by->name, by->value) : NULL;
        if (part && value && value->hardens && value->hardens_id == subject->id &&
            streq(value->hardens_with, part->technique))
            return value;
    }
    return NULL;
}

/* The value that asks for more than the default, if the protection rests on it and it will be gone. */
static const ValueInfo *lost_hardening(const Forecast *forecast, const Subject *subject) {
    const AssessedFlaw *v2 = assessment_flaw_of(forecast->now, PROTECTION_SPECTRE_V2);

    /* IBRS takes the place of stuffing, if the CPU has it. One that has shows IBPB too. */
    if (subject->id == PROTECTION_RETBLEED && v2 && status_part(&v2->status, PART_IBPB))
        return NULL;
    return hardening_in(forecast->knowledge, &forecast->next->settings, subject)
               ? NULL
               : hardening_in(forecast->knowledge, &forecast->now->settings, subject);
}

/* Of several things that happen to one line, its words tell the first loss, or else the first of all. */
static void conclude(const Subject *subject, bool is_loss, char *owned_words) {
    AssessedFlaw *flaw = subject->next;

    status_rejudge(&flaw->status);
    flaw->verdict = flaw->status.verdict;
    if (flaw->origin != FLAW_PREDICTED || (is_loss && !*subject->is_lost))
        string_replace(&flaw->line, TAKE(owned_words));
    free(owned_words);
    flaw->origin = FLAW_PREDICTED;
    *subject->is_lost |= is_loss;
}

static Part *part_of(const Subject *subject) {
    Status *status = &subject->next->status;
    Part *part = status_part(status, subject->protection->part);
    Part hazard = {.level = LEVEL_FULL, .traits = TRAIT_HAZARD};

    STRING_SET(hazard.name, subject->protection->part);
    if (!part && subject->id == PROTECTION_EBPF)
        part = status_set_part(status, &hazard);
    return part ? part : status_main(status);
}

static void lower(const Subject *subject, Level level) {
    Part *part = part_of(subject);

    part->level = part->level > level ? level : LEVEL_OFF;
    if (part->level > LEVEL_OFF)
        return;
    part->technique[0] = '\0';
    /* The kernel says "disabled" of IBPB, which does not lower the verdict. */
    part->traits =
        (part->traits & (TRAIT_KVM | TRAIT_HAZARD)) | (streq(part->name, PART_IBPB) ? 0 : TRAIT_GAP);
    subject->next->status.no_microcode &= part != status_main(&subject->next->status);
}

static void restore(const Forecast *forecast, const Subject *subject) {
    Status *status = &subject->next->status;
    Part *part = part_of(subject);
    const PartInfo *info = knowledge_part(forecast->knowledge, subject->next->info, part->name);

    status_close_gaps(status, part->name);
    if (info && info->covers_line)
        status_main(status)->traits &= ~(unsigned)TRAIT_GAP;
    part->level = LEVEL_FULL;
    part->technique[0] = '\0';
    part->mechanisms = MECHANISM_BIT(MECHANISM_OTHER);
    if (part->traits & TRAIT_HAZARD)
        LIST_REMOVE(&status->parts, (size_t)(part - status->parts.items));
}

static char *words_for_loss(const Forecast *forecast, const Subject *subject, const char *title) {
    const BuildRule *lacked = forecast->lacks[subject->id];

    if (lacked)
        return string_format("%s off: the kernel is built without CONFIG_%s", title, lacked->heading.name);
    return string_format("%s %s by %s", title,
                         next_stance(forecast, subject->id) == STANCE_OFF ? "switched off" : "narrowed",
                         parameter_format(forecast->next->settings.of[subject->id].by).text);
}

static void foresee_technique(const Forecast *forecast, const Subject *subject) {
    const Parameter *by = forecast->next->settings.of[subject->id].by;
    const ValueInfo *value = by ? knowledge_value(forecast->knowledge, by->name, by->value) : NULL;
    const Flaw *info = subject->now->info;
    const Phrase *phrase =
        value && value->shows &&
                knowledge_parameter(forecast->knowledge, by->name)->protection_id == subject->id
            ? knowledge_phrase_of_technique(forecast->knowledge, info, subject->protection->part,
                                            value->shows)
            : NULL;

    if (!phrase || !seen_is_running(protection_seen_in(forecast->knowledge, subject->id, subject->now)) ||
        parameters_contain(&forecast->now->snapshot.parameters, by) ||
        streq(part_of(subject)->technique, value->shows))
        return;
    *part_of(subject) = part_of_phrase(forecast->knowledge, info, phrase);
    conclude(subject, false, string_format("%s asks for %s", parameter_format(by).text, value->shows));
}

static void foresee_protection(const Forecast *forecast, const Subject *subject) {
    const char *title =
        streq(subject->protection->part, PART_MAIN) ? "Protection" : subject->protection->part;
    const Parameter *opener = protection_opened_by(forecast->now, subject->id, subject->now);
    const ValueInfo *hardening = lost_hardening(forecast, subject);
    const Stance next = next_stance(forecast, subject->id);

    if (would_be_lost(forecast, subject)) {
        lower(subject, next == STANCE_NARROW && subject->id != PROTECTION_TSX ? LEVEL_NARROW : LEVEL_OFF);
        conclude(subject, true, words_for_loss(forecast, subject, title));
    } else if (hardening) {
        lower(subject, hardening->falls_to);
        conclude(subject, true, string_format("%s back at the kernel's default", title));
    } else if (opener && next < stance_or_on(&forecast->by_rules, subject->id)) {
        restore(forecast, subject);
        conclude(subject, false,
                 string_format("%s no longer held back by %s", title, parameter_format(opener).text));
    } else {
        foresee_technique(forecast, subject);
    }
}

static void foresee_smt(const Forecast *forecast, const Subject *subject) {
    const Cpu *cpu = &forecast->now->snapshot.cpu;
    const bool held_off = forecast->by_rules.of[PROTECTION_SMT].by,
               will_be_off = forecast->next->settings.of[PROTECTION_SMT].by;
    Part *smt = status_part(&subject->next->status, PART_SMT);

    if (!smt || smt->traits & TRAIT_FIXED)
        return;
    if (held_off && !will_be_off && cpu->smt == TRISTATE_NO && !cpu_lacks_smt(cpu) &&
        smt->level == LEVEL_FULL) {
        *smt = (Part){PART_SMT, "", LEVEL_OFF, smt->traits | TRAIT_GAP};
        conclude(subject, true, string_copy("SMT on again"));
    } else if (!held_off && will_be_off && smt->level == LEVEL_OFF) {
        *smt = (Part){PART_SMT, "off", LEVEL_FULL, smt->traits & ~(unsigned)TRAIT_GAP};
        conclude(subject, false, string_copy("SMT off"));
    }
}

static AssessedFlaw foresee_flaw(const Forecast *forecast, const AssessedFlaw *now, bool same_boot_again) {
    AssessedFlaw next = {.info = now->info,
                         .origin = now->origin,
                         .verdict = now->verdict,
                         .readable = now->readable,
                         .status = status_copy(&now->status),
                         .affected = now->affected,
                         .line = string_copy(now->line)};
    bool is_lost = false;
    Subject subject = {.now = now, .next = &next, .is_lost = &is_lost};

    STRING_SET(next.name, now->name);
    if (!flaw_is_reported(now) || !status_has_parts(&now->status))
        return next;
    FOREACH_PROTECTION (id, forecast->knowledge) {
        subject.id = id;
        subject.protection = knowledge_protection(forecast->knowledge, id);
        if (protection_shows_in(forecast->knowledge, id, now->info) &&
            (!same_boot_again || forecast->lacks[id]))
            foresee_protection(forecast, &subject);
    }
    foresee_smt(forecast, &subject);
    next.readable |= next.origin == FLAW_PREDICTED;
    return next;
}

static Settings settings_by_rules(const Assessment *assessment) {
    const Snapshot *snapshot = &assessment->snapshot;

    return settings_predict(assessment->knowledge, &snapshot->parameters, &snapshot->cpu,
                            kernel_version(snapshot->host.kernel));
}

Assessment assessment_predict(const Assessment *now, const BootPlan *plan) {
    Snapshot snapshot = {.time_s = now->snapshot.time_s, .cpu = now->snapshot.cpu};

    /* Without status lines, the parameters are judged by the rules alone. */
    STRING_SET(snapshot.host.kernel, or_else(plan->kernel, now->snapshot.host.kernel));
    FOREACH (parameter, plan->parameters)
        *LIST_ADD(&snapshot.parameters) = *parameter;
    Assessment next = assess(now->knowledge, &snapshot, NULL);

    Forecast forecast = {now->knowledge, now, plan, &next, settings_by_rules(now)};
    const bool same_boot_again = snapshot_same_kernel(&now->snapshot, &next.snapshot) &&
                                 parameters_equal(&now->snapshot.parameters, plan->parameters);
    apply_build(&forecast);
    FOREACH (flaw, &next.flaws)
        assessed_flaw_clear(flaw);
    LIST_CLEAR(&next.flaws);
    FOREACH (flaw, &now->flaws)
        *LIST_ADD(&next.flaws) = foresee_flaw(&forecast, flaw, same_boot_again);
    mechanisms_find(&next);
    return next;
}

bool prediction_loses_microcode(const Assessment *now, const Assessment *next) {
    return next->settings.of[PROTECTION_MICROCODE].by && !now->snapshot.cpu.hypervisor &&
           !settings_by_rules(now).of[PROTECTION_MICROCODE].by;
}
