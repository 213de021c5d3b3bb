#include "service/run_time.h"

#include "assess/assess.h"
#include "audit/compare.h"
#include "state/learning.h"

static bool is_switchable(const Assessment *now, const Change *change) {
    const AssessedFlaw *flaw = assessment_reported(now, change->name);

    FOREACH (name, &change->parts) {
        const PartInfo *info = knowledge_part(now->knowledge, change->flaw, *name);
        const Part *part = flaw ? status_part(&flaw->status, *name) : NULL;
        if ((info && info->switched_by) || (part && part->traits & TRAIT_KVM))
            return true;
    }
    return false;
}

bool run_time_may_settle(const State *state, Snapshot *snapshot) {
    const Assessment *saved = &state->assessment;

    if (!state->has_snapshot || streq(saved->snapshot.host.boot_id, snapshot->host.boot_id) ||
        identity_compare(&saved->snapshot, snapshot) != IDENTITY_SAME)
        return false;

    AUTO_ASSESSMENT Assessment now = assess(saved->knowledge, snapshot, saved);
    AUTO_DIFF Diff diff = {0};
    assessments_compare(saved, &now, &diff);
    bool may_settle =
        saved->snapshot.cpu.smt != now.snapshot.cpu.smt && diff_severity(&diff) != SEVERITY_NONE;
    FOREACH (change, &diff.changes)
        may_settle |= is_switchable(&now, change);
    *snapshot = TAKE(now.snapshot);
    return may_settle;
}

static bool remembers_a_switched_gap(const AssessedFlaw *flaw) {
    if (!flaw->readable || !flaw->last_known || flaw->openings.count > 0)
        return false;
    FOREACH (part, &flaw->status.parts)
        if (part->traits & TRAIT_KVM && part->level == LEVEL_OFF && !streq(part->name, PART_SMT))
            return true;
    return false;
}

/* With this remembered in its place, the gap is a loss again if it shows when KVM next runs. */
static const char *line_before_the_loss(const Alerts *alerts, const char *flaw) {
    FOREACH (alert, alerts)
        FOREACH (item, &alert->items)
            if (alert->severity == SEVERITY_CRITICAL && streq(item->name, flaw))
                return item->before;
    return NULL;
}

void run_time_forget_gaps(State *state) {
    Assessment *now = &state->assessment;
    bool any = false;

    FOREACH (file, &now->snapshot.vulnerabilities)
        if (remembers_a_switched_gap(assessment_flaw(now, file->name))) {
            string_replace(&file->last_known, string_copy(line_before_the_loss(&state->alerts, file->name)));
            any = true;
        }
    if (any)
        state_reassess(state, now->knowledge);
}
