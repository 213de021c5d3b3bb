/* Foresees the flaws that the x86 steps do not cover, by what their flaw files say: a part whose protection
 * is switched off falls, and one that is no longer held back rises. */
#include "assess/effects.h"
#include "assess/predict.h"

typedef struct Forecast {
    const Knowledge *knowledge;
    const Assessment *now;
    const KernelModel *running;
    const BootPlan *plan;
    const KernelModel *planned;
    const BuildRule *lacks[PROTECTION_LIMIT]; /* the build option for want of which it is off */
} Forecast;

/* One protection in one line, now and next. */
typedef struct Target {
    ProtectionId id;
    const Protection *protection;
    const AssessedFlaw *now;
    AssessedFlaw *next;
    bool *is_lost; /* whether the line's words already tell of a loss */
} Target;

static bool next_kernel_lacks(const Forecast *forecast, const BuildRule *rule, ProtectionId id) {
    const Tristate next = build_options_have(forecast->plan->build, rule),
                   running = build_options_have(forecast->plan->running_build, rule);

    if (!forecast->plan->build->installed || running == TRISTATE_NO || next == TRISTATE_YES)
        return false;
    if (rule->sets_default_only)
        return next == TRISTATE_NO && !forecast->planned->of[id].by;
    /* Older kernels mitigate without having the umbrella option. */
    return next == TRISTATE_NO || (running == TRISTATE_YES && rule->protection_id != PROTECTION_ALL);
}

static const BuildRule *lacked_option(const Forecast *forecast, ProtectionId id) {
    const Protection *protection = knowledge_protection(forecast->knowledge, id);
    const ProtectionId decided = forecast->planned->is_x86 ? x86_decided_as(id) : PROTECTION_NONE;

    if (decided != PROTECTION_NONE) {
        const Decision *next = &forecast->planned->fit.decisions.of[decided];
        const bool is_new =
            next->mode == MODE_OFF && next->build != forecast->running->fit.decisions.of[decided].build;
        return is_new ? x86_lacked_option(forecast->knowledge, next->build) : NULL;
    }
    FOREACH (rule, &forecast->knowledge->builds)
        if (((*rule)->protection_id == id ||
             ((*rule)->protection_id == PROTECTION_ALL && protection->vectors)) &&
            next_kernel_lacks(forecast, *rule, id))
            return *rule;
    return NULL;
}

static Level level_or_full(const KernelModel *model, ProtectionId id) {
    return model->of[id].level == LEVEL_UNKNOWN ? LEVEL_FULL : model->of[id].level;
}

static Level next_level(const Forecast *forecast, ProtectionId id) {
    return forecast->lacks[id] ? LEVEL_OFF : level_or_full(forecast->planned, id);
}

static bool would_be_lost(const Forecast *forecast, const Target *target) {
    const Status *status = &target->now->status;
    const Level next = next_level(forecast, target->id);
    const Level seen = protection_level_in(forecast->knowledge, target->id, status);

    if (next >= level_or_full(forecast->running, target->id))
        return false;
    /* Arm's kernel objects to unprivileged eBPF beside its history clearing. */
    if (target->id == PROTECTION_EBPF)
        return !status_part(status, PART_EBPF) && status_part(status, PART_BHI) &&
               forecast->now->snapshot.cpu.architecture == ARCHITECTURE_ARM;
    return next == LEVEL_NARROW ? seen == LEVEL_FULL : level_is_running(seen);
}

/* Of several things that happen to one line, its words tell the first loss, or else the first of all. */
static void conclude(const Target *target, bool is_loss, char *owned_words) {
    AssessedFlaw *flaw = target->next;

    status_rejudge(&flaw->status);
    flaw->verdict = flaw->status.verdict;
    if (flaw->origin != FLAW_PREDICTED || (is_loss && !*target->is_lost))
        string_replace(&flaw->line, TAKE(owned_words));
    free(owned_words);
    flaw->origin = FLAW_PREDICTED;
    *target->is_lost |= is_loss;
}

static Part *part_of(const Target *target) {
    Status *status = &target->next->status;
    Part *part = status_part(status, target->protection->part);
    Part hazard = {.level = LEVEL_FULL, .traits = TRAIT_HAZARD};

    STRING_SET(hazard.name, target->protection->part);
    if (!part && target->id == PROTECTION_EBPF)
        part = status_set_part(status, &hazard);
    return part ? part : status_main(status);
}

static void lower(const Target *target, Level level) {
    Part *part = part_of(target);

    part->level = part->level > level ? level : LEVEL_OFF;
    if (part->level > LEVEL_OFF)
        return;
    part->technique[0] = '\0';
    /* The kernel says "disabled" of IBPB, which does not lower the verdict. */
    part->traits =
        (part->traits & (TRAIT_KVM | TRAIT_HAZARD)) | (streq(part->name, PART_IBPB) ? 0 : TRAIT_GAP);
    target->next->status.no_microcode &= part != status_main(&target->next->status);
}

static void restore(const Forecast *forecast, const Target *target) {
    Status *status = &target->next->status;
    Part *part = part_of(target);
    const PartInfo *info = knowledge_part(forecast->knowledge, target->next->info, part->name);

    status_close_gaps(status, part->name);
    if (info && info->covers_line)
        status_main(status)->traits &= ~(unsigned)TRAIT_GAP;
    part->level = LEVEL_FULL;
    part->technique[0] = '\0';
    part->mechanisms = MECHANISM_BIT(MECHANISM_OTHER);
    if (part->traits & TRAIT_HAZARD)
        LIST_REMOVE(&status->parts, (size_t)(part - status->parts.items));
}

static char *words_for_loss(const Forecast *forecast, const Target *target, const char *title) {
    const BuildRule *lacked = forecast->lacks[target->id];

    if (lacked)
        return string_format("%s off: the kernel is built without CONFIG_%s", title, lacked->heading.name);
    return string_format("%s %s by %s", title,
                         next_level(forecast, target->id) == LEVEL_OFF ? "switched off" : "narrowed",
                         parameter_format(forecast->planned->of[target->id].by).text);
}

static void foresee_protection(const Forecast *forecast, const Target *target) {
    const char *title = streq(target->protection->part, PART_MAIN) ? "Protection" : target->protection->part;
    const Parameter *opener = protection_opened_by(forecast->now, target->id, target->now);
    const Level next = next_level(forecast, target->id);

    if (would_be_lost(forecast, target)) {
        lower(target, next == LEVEL_NARROW ? LEVEL_NARROW : LEVEL_OFF);
        conclude(target, true, words_for_loss(forecast, target, title));
    } else if (opener && next > level_or_full(forecast->running, target->id)) {
        restore(forecast, target);
        conclude(target, false,
                 string_format("%s no longer held back by %s", title, parameter_format(opener).text));
    }
}

static void foresee_smt(const Target *target, Tristate now, Tristate next) {
    Part *smt = status_part(&target->next->status, PART_SMT);

    if (!smt || smt->traits & TRAIT_FIXED || now == next)
        return;
    if (next == TRISTATE_YES && smt->level == LEVEL_FULL) {
        *smt = (Part){PART_SMT, "", LEVEL_OFF, smt->traits | TRAIT_GAP};
        conclude(target, true, string_copy("SMT on again"));
    } else if (next == TRISTATE_NO && smt->level == LEVEL_OFF) {
        *smt = (Part){PART_SMT, "off", LEVEL_FULL, smt->traits & ~(unsigned)TRAIT_GAP};
        conclude(target, false, string_copy("SMT off"));
    }
}

void foresee_by_plain_rule(const Assessment *now, const BootPlan *plan, Assessment *next) {
    Forecast forecast = {now->knowledge, now, &now->kernel, plan, &next->kernel};

    FOREACH_PROTECTION (id, now->knowledge)
        forecast.lacks[id] = lacked_option(&forecast, id);
    FOREACH_REPORTED (flaw, next) {
        bool is_lost = false;
        Target target = {.now = assessment_flaw(now, flaw->name), .next = flaw, .is_lost = &is_lost};
        if (kernel_model_covers(&now->kernel, flaw->name) || !status_has_parts(&flaw->status))
            continue;
        FOREACH_PROTECTION (id, now->knowledge) {
            target.id = id;
            target.protection = knowledge_protection(now->knowledge, id);
            if (protection_shows_in(now->knowledge, id, flaw->info))
                foresee_protection(&forecast, &target);
        }
        foresee_smt(&target, now->snapshot.cpu.smt, next->snapshot.cpu.smt);
        flaw->readable |= flaw->origin == FLAW_PREDICTED;
    }
}
