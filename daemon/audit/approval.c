/* A waiver approves what its own parameter or rollback brings about, and nothing else that happens in the
 * same boot. What a parameter brings about is what `next-boot` would have predicted for it alone. */
#include "audit/approval.h"

#include "assess/predict.h"

typedef struct Update {
    const Waivers *waivers;
    const Assessment *before;
    const Assessment *after;
    Assessment announced; /* `before`, booted with the approved parameters; without flaws if none is new */
} Update;

static bool is_approved(const Update *update, const Parameter *parameter) {
    return parameter_is_waived(update->waivers, &update->after->snapshot, parameter);
}

static bool is_replaced_by_approved(const Update *update, const Parameter *old) {
    const Parameters *now = &update->after->snapshot.parameters;

    FOREACH (parameter, now)
        if (parameter_names_equal(parameter->name, old->name) && is_approved(update, parameter))
            return !parameters_contain(now, old);
    return false;
}

static void predict_announced(Update *update) {
    const Parameters *old = &update->before->snapshot.parameters;
    CLEANUP(parameters_clear) Parameters planned = {0};
    const BuildOptions same_build = {0};

    FOREACH (parameter, old)
        if (!is_replaced_by_approved(update, parameter))
            *LIST_ADD(&planned) = *parameter;
    FOREACH (parameter, &update->after->snapshot.parameters)
        if (is_approved(update, parameter) && !parameters_contain(old, parameter))
            *LIST_ADD(&planned) = *parameter;
    if (!parameters_equal(&planned, old))
        update->announced =
            assessment_predict(update->before, &(BootPlan){"", &planned, &same_build, &same_build});
}

/* For what no prediction reaches: a part that KVM hid until now, or that the old kernel did not have. */
static bool is_opened_by_approved(const Update *update, const Change *change, char *part) {
    const Assessment *after = update->after;
    const AssessedFlaw *flaw = assessment_reported(after, change->name);
    const bool may_act_only_now =
        change->late || !snapshot_same_kernel(&update->before->snapshot, &after->snapshot);
    Change only_this = *change;

    only_this.parts = (Strings){&part, 1};
    FOREACH (opening, &flaw->openings) {
        const ProtectionId id = opening->protection;
        /* Switching the main protection off takes the line's other parts along. Narrowing it does not. */
        const bool takes_whole_line = after->settings.of[id].stance == STANCE_OFF &&
                                      streq(knowledge_protection(after->knowledge, id)->part, PART_MAIN);
        if (is_approved(update, opening->by) &&
            (may_act_only_now || setting_changed(update->before, after, id)) &&
            (takes_whole_line || change_concerns(after->knowledge, &only_this, id)))
            return true;
    }
    return false;
}

static bool parameters_explain(const Update *update, const Change *change) {
    const AssessedFlaw *flaw = assessment_reported(update->after, change->name);
    const AssessedFlaw *expected = assessment_reported(&update->announced, change->name);
    AUTO_STRINGS Strings unexpected = {0};

    if (!flaw || !flaw->readable)
        return false;
    if (expected && expected->origin == FLAW_PREDICTED) {
        const Circumstances circumstances = {.smt_before = update->announced.snapshot.cpu.smt,
                                             .smt_after = update->after->snapshot.cpu.smt};
        if (kind_severity(transition_kind(&expected->status, &flaw->status, &circumstances, &unexpected)) <
            SEVERITY_WARNING)
            return true;
    } else {
        FOREACH (part, &change->parts)
            strings_add(&unexpected, *part);
    }

    /* A line that is new, or was "Not affected", has no parts to compare. */
    const bool as_a_whole = unexpected.count == 0;
    FOREACH (part, &flaw->status.parts)
        if (as_a_whole && part_is_gap(part))
            strings_add(&unexpected, part->name);
    FOREACH (part, &unexpected)
        if (!is_opened_by_approved(update, change, *part))
            return false;
    return unexpected.count > 0;
}

static bool rollback_explains(const Update *update, const Change *change) {
    const Assessment *before = update->before, *after = update->after;
    const AssessedFlaw *old = assessment_reported(before, change->name),
                       *new = assessment_reported(after, change->name);
    const bool fell = microcode_fell(&before->snapshot.cpu, &after->snapshot.cpu);
    const bool loader_is_off = is_approved(update, after->settings.of[PROTECTION_MICROCODE].by) &&
                               (fell || setting_changed(before, after, PROTECTION_MICROCODE));

    if (!loader_is_off && !(fell && rollback_is_waived(update->waivers, &after->snapshot)))
        return false;
    if (!change->is_flaw)
        return streq(change->name, CHANGE_MICROCODE);
    /* The same line may tell of SMT coming on, which no microcode does. */
    if (before->snapshot.cpu.smt != after->snapshot.cpu.smt &&
        change_concerns(after->knowledge, change, PROTECTION_SMT))
        return false;
    return change->about_microcode || (old && new &&new->lacks_microcode && !old->lacks_microcode);
}

/* An older kernel has no file for a flaw that was wholly open, and waived: nothing is lost but the word. */
static bool only_the_report_is_gone(const Update *update, const Change *change) {
    return change->is_flaw && !assessment_reported(update->after, change->name) &&
           change->before.verdict == VERDICT_VULNERABLE &&
           flaw_is_waived(update->waivers, &update->after->snapshot, change->name, NULL);
}

void waivers_approve(const Waivers *waivers, const Assessment *before, const Assessment *after, Diff *diff) {
    Update update = {waivers, before, after};

    if (waivers->count == 0 || diff_severity(diff) < SEVERITY_WARNING)
        return;
    predict_announced(&update);
    FOREACH (change, &diff->changes)
        change->approved = kind_severity(change->kind) >= SEVERITY_WARNING &&
                           (parameters_explain(&update, change) || rollback_explains(&update, change) ||
                            only_the_report_is_gone(&update, change));
    assessment_clear(&update.announced);
}
