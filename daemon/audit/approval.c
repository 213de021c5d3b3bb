#include "audit/approval.h"

typedef struct Update {
    const Waivers *waivers;
    const Assessment *before;
    const Assessment *after;
} Update;

static bool is_approved(const Update *update, const Parameter *parameter) {
    return parameter_is_waived(update->waivers, &update->after->snapshot, parameter);
}

/* An approved parameter covers the parts that it switches, and no others that fell at the same time. */
static bool part_is_approved(const Update *update, const Change *change, char *part) {
    const Assessment *after = update->after;
    Change only_this = *change;

    only_this.parts = (Strings){&part, 1};
    FOREACH_PROTECTION (id, after->knowledge) {
        const Setting *setting = &after->settings.of[id];
        /* Another value for the main protection does not explain the line's other parts. Switching it off
         * does. */
        const bool reaches_part = setting->stance == STANCE_OFF || streq(part, PART_MAIN) ||
                                  !streq(knowledge_protection(after->knowledge, id)->part, PART_MAIN);
        if (reaches_part && change_concerns(after->knowledge, &only_this, id) &&
            is_approved(update, setting->by) && assessment_effect(after, setting->by) != EFFECT_IGNORED &&
            (change->late || setting_changed(update->before, after, id)))
            return true;
    }
    return false;
}

static bool microcode_is_approved(const Update *update) {
    const Assessment *after = update->after;

    return microcode_fell(&update->before->snapshot.cpu, &after->snapshot.cpu) &&
           (rollback_is_waived(update->waivers, &after->snapshot) ||
            is_approved(update, after->settings.of[PROTECTION_MICROCODE].by));
}

/* Protections lean on each other. If all that differs was announced, so were its side effects. */
static bool all_is_approved(const Update *update) {
    const Snapshot *before = &update->before->snapshot, *after = &update->after->snapshot;
    const bool rollback = microcode_is_approved(update);
    bool any = rollback;

    if (!snapshot_same_kernel(before, after) || (microcode_fell(&before->cpu, &after->cpu) && !rollback) ||
        (before->cpu.smt != after->cpu.smt &&
         !setting_changed(update->before, update->after, PROTECTION_SMT)))
        return false;
    FOREACH_PROTECTION (id, update->after->knowledge) {
        if (!setting_changed(update->before, update->after, id))
            continue;
        /* A parameter that is gone was announced only if an approved one has taken its place. */
        const Parameter *gone = update->before->settings.of[id].by, *by = update->after->settings.of[id].by;
        FOREACH (other, &after->parameters)
            if (!by && gone && parameter_names_equal(other->name, gone->name))
                by = other;
        if (!is_approved(update, by))
            return false;
        any = true;
    }
    return any;
}

/* What a sysctl or a module opens is no side effect of a boot parameter, and neither is a loss that was
 * hidden since before the update. */
static bool may_be_side_effect(const Knowledge *knowledge, const Change *change) {
    FOREACH (name, &change->parts) {
        const PartInfo *part = knowledge_part(knowledge, change->flaw, *name);
        if (part && part->switched_by)
            return false;
    }
    return !change->late;
}

void waivers_approve(const Waivers *waivers, const Assessment *before, const Assessment *after, Diff *diff) {
    const Update update = {waivers, before, after};
    const bool wholly = all_is_approved(&update);

    FOREACH (change, &diff->changes) {
        if (kind_severity(change->kind) < SEVERITY_WARNING)
            continue;
        change->approved = change->parts.count > 0;
        FOREACH (part, &change->parts)
            change->approved &= part_is_approved(&update, change, *part);
        change->approved |= change->about_microcode && microcode_is_approved(&update);
        change->approved |= wholly && may_be_side_effect(after->knowledge, change);
    }
}
