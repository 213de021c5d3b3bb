#include "service/policy_events.h"

#include "output/summary.h"
#include "service/hook_events.h"

/* Never 0, which marks a state that has no record of findings. */
static uint64_t policy_digest(const Policy *policy, const Snapshot *snapshot) {
    AUTO_TEXT Text text = {0};

    text_add(&text, "%s|%d", verdict_names[policy->minimum], policy->accept_unfixable);
    FOREACH (waiver, &policy->waivers)
        if (waiver_is_for(waiver, &snapshot->cpu) && waiver_days_left(waiver, snapshot->time_s) >= 0)
            text_add(&text, "|%s", waiver->name);
    return string_hash(text.data) | 1;
}

static const Finding *unwaived(const Findings *findings, const char *name) {
    const Finding *finding = findings_find(findings, name);

    return finding && !finding->waived ? finding : NULL;
}

static KnownFinding *known_by_name(const State *state, const char *name) {
    FOREACH (known, &state->known_findings)
        if (streq(known->name, name))
            return known;
    return NULL;
}

/* Closes the finding's event if no other finding belongs to it. */
static void forget(State *state, KnownFinding *known, Resolution resolution, const char *message) {
    const KnownFinding gone = *known;
    bool is_last = gone.event_id[0];

    LIST_REMOVE(&state->known_findings, (size_t)(known - state->known_findings.items));
    state->run.dirty = true;
    FOREACH (other, &state->known_findings)
        is_last &= !streq(other->event_id, gone.event_id);
    if (is_last)
        hook_events_close(state, AUDIENCE_POLICY, gone.event_id, resolution, message,
                          state->assessment.snapshot.time_s);
}

void policy_events_drop_all(State *state, const char *message) {
    while (state->known_findings.count > 0)
        forget(state, state->known_findings.items, RESOLUTION_DROPPED, message);
}

static bool is_from_boot_files(const char *name) {
    return streq(name, CHANGE_MICROCODE);
}

static void forget_those_gone(State *state, const Findings *findings, bool from_boot_files) {
    for (size_t i = state->known_findings.count; i-- > 0;) {
        KnownFinding *known = &state->known_findings.items[i];
        const Finding *finding = findings_find(findings, known->name);
        if ((finding && !finding->waived) || is_from_boot_files(known->name) != from_boot_files)
            continue;

        AUTO_FREE char *message =
            string_format("The findings of event %s have gone%s. The last was %s.", known->event_id,
                          finding ? ", or are waived" : "", known->name);
        forget(state, known, finding ? RESOLUTION_ACCEPTED : RESOLUTION_RESTORED, message);
    }
}

static void note_untold(State *state, const Finding *finding) {
    KnownFinding *known = known_by_name(state, finding->name);

    if (known)
        forget(state, known, RESOLUTION_SUPERSEDED, "A finding has become worse; the next event tells how.");
    known = LIST_ADD(&state->known_findings);
    *known = (KnownFinding){.severity = finding->severity, .is_untold = true};
    STRING_SET(known->name, finding->name);
    state->run.dirty = true;
}

void policy_events_tell(State *state, const Findings *findings) {
    CLEANUP(findings_clear) Findings appeared = {0};

    FOREACH (finding, findings) {
        const KnownFinding *known = known_by_name(state, finding->name);
        if (known && known->is_untold && !finding->waived)
            *LIST_ADD(&appeared) = *finding;
    }
    if (appeared.count == 0)
        return;

    AUTO_FREE char *message = findings_sentence(state->assessment.knowledge, &appeared, &(Strings){0});
    AUTO_STRINGS Entry entry = entry_new(EVENT_POLICY, LOG_WARNING, message);
    const ShortText id =
        state->run.has_hooks[AUDIENCE_POLICY] ? state_next_id(state, &entry) : (ShortText){""};

    FOREACH (finding, &appeared) {
        KnownFinding *known = known_by_name(state, finding->name);
        STRING_SET(known->event_id, id.text);
        known->is_untold = false;
    }
    hook_events_open_findings(state, id.text, message, &appeared);
    state->run.dirty = true;
}

static bool is_news(const State *state, const Finding *finding) {
    const KnownFinding *known = known_by_name(state, finding->name);

    return !finding->waived && (!known || finding->severity > known->severity);
}

static void note_quietly(State *state, const Finding *finding) {
    KnownFinding *known = known_by_name(state, finding->name);

    if (!known)
        known = LIST_ADD(&state->known_findings);
    state->run.dirty |= known->severity != finding->severity;
    STRING_SET(known->name, finding->name);
    known->severity = finding->severity;
}

void policy_events_update(State *state, const Policy *policy, const Assessment *before,
                          const Findings *findings) {
    const uint64_t digest = policy_digest(policy, &state->assessment.snapshot);
    const bool same_policy = state->policy_digest == digest || state->policy_digest == 0;
    CLEANUP(findings_clear) Findings earlier = {0}, appeared = {0};
    bool any_news = false;

    FOREACH (finding, findings)
        any_news |= is_news(state, finding);
    /* What the same policy finds on the previous snapshot too, and did not find then, was only learned. */
    if (any_news && before && same_policy)
        policy_findings(policy, before, &earlier);
    FOREACH (finding, findings) {
        const Finding *learned = unwaived(&earlier, finding->name);
        if (is_news(state, finding) && !(learned && learned->severity >= finding->severity))
            *LIST_ADD(&appeared) = *finding;
        else if (!finding->waived)
            note_quietly(state, finding);
    }
    forget_those_gone(state, findings, false);
    FOREACH (finding, &appeared)
        note_untold(state, finding);
    state->run.is_learning_boot_files |= before && state->policy_digest == 0;
    state->run.dirty |= state->policy_digest != digest;
    state->policy_digest = digest;
}

void policy_events_update_microcode(State *state, const Findings *findings) {
    const Finding *finding = unwaived(findings, CHANGE_MICROCODE);

    forget_those_gone(state, findings, true);
    if (finding && is_news(state, finding) && state->run.is_learning_boot_files)
        note_quietly(state, finding);
    else if (finding && is_news(state, finding))
        note_untold(state, finding);
}
