#include "service/approved_losses.h"

#include "audit/approval.h"
#include "audit/compare.h"
#include "base/clock.h"
#include "service/alerts.h"

typedef enum Choice {
    ALL_BUT_THIS,
    UNDATED,
    UNDATED_AND_THIS,
} Choice;

static Diff approved_by(Choice choice, const Waiver *waiver, const Waivers *waivers, const Assessment *before,
                        const Assessment *after) {
    Waivers chosen = {0};
    Diff diff = {0};

    FOREACH (other, waivers) {
        const bool is_this = streq(other->name, waiver->name);
        if (other->until_s == 0 || (is_this ? choice == UNDATED_AND_THIS : choice == ALL_BUT_THIS))
            *LIST_ADD(&chosen) = *other;
    }
    assessments_compare(before, after, &diff);
    waivers_approve(&chosen, before, after, &diff);
    LIST_CLEAR(&chosen);
    return diff;
}

/* Leaves unapproved only the losses for which this waiver is needed, or is enough. Two dated waivers may
 * each be enough, and neither needed. */
static Diff losses_resting_on(const Waiver *waiver, const Waivers *waivers, const Assessment *before,
                              const Assessment *after, const Diff *approved) {
    AUTO_DIFF Diff undated = approved_by(UNDATED, waiver, waivers, before, after);
    AUTO_DIFF Diff with_it = approved_by(UNDATED_AND_THIS, waiver, waivers, before, after);
    Diff losses = approved_by(ALL_BUT_THIS, waiver, waivers, before, after);

    for (size_t i = 0; i < losses.changes.count; i++) {
        const bool is_needed = !losses.changes.items[i].approved;
        const bool is_enough = with_it.changes.items[i].approved && !undated.changes.items[i].approved;
        losses.changes.items[i].approved = !approved->changes.items[i].approved || !(is_needed || is_enough);
    }
    return losses;
}

void approved_losses_note(State *state, const Waivers *waivers, const Assessment *before, const Diff *diff) {
    const Assessment *now = &state->assessment;
    AUTO_STRINGS Strings seen = {0};
    bool any_approved = false;

    FOREACH (change, &diff->changes)
        any_approved |= change->approved;
    FOREACH (waiver, waivers) {
        if (!any_approved || waiver->kind == WAIVER_FLAW || waiver->until_s == 0 ||
            strings_contain(&seen, waiver->name))
            continue;
        strings_add(&seen, waiver->name);

        AUTO_DIFF Diff losses = losses_resting_on(waiver, waivers, before, now, diff);
        if (diff_severity(&losses) != SEVERITY_CRITICAL)
            continue;

        Alert loss = alerts_draft(&losses, &before->snapshot, &now->snapshot);
        STRING_SET(loss.id, "approved");
        loss.waiver = string_copy(waiver->name);
        Alert *heir = NULL;
        FOREACH (earlier, &state->approved_losses)
            heir = streq(earlier->waiver, waiver->name) ? earlier : heir;
        if (heir && state->approved_losses.count >= ALERT_LIMIT)
            alert_absorb(heir, &loss);
        else
            *LIST_ADD(&state->approved_losses) = TAKE(loss);
        alert_clear(&loss);
    }
}

static void raise_loss(State *state, Alert loss, const Waiver *expired, const Findings *findings) {
    const Assessment *now = &state->assessment;
    AUTO_DIFF Diff diff = {0};

    alert_drop_restored(&loss, now);
    FOREACH (item, &loss.items) {
        const AssessedFlaw *flaw = assessment_reported(now, item->name);
        const ShortText revision = microcode_format(now->snapshot.cpu.microcode);
        Change *change = diff_add_change(&diff, item->name, KIND_WEAKENED, item->before,
                                         streq(item->name, CHANGE_MICROCODE) ? revision.text
                                         : flaw                              ? flaw->line
                                                                             : NULL);
        change->cause = loss.cause;
        FOREACH (part, &item->parts)
            strings_add(&change->parts, *part);
    }
    if (loss.cause != CAUSE_UNKNOWN)
        *LIST_ADD(&diff.causes) = (Cause){loss.cause, .text = string_copy(loss.cause_text)};

    AUTO_FREE char *sentence = alert_sentence(&loss);
    AUTO_FREE char *message = string_format("%s The waiver for %s, which approved this, expired on %s.",
                                            sentence, expired->name, date_format(expired->until_s).text);
    loss.time_s = now->snapshot.time_s;
    free(TAKE(loss.waiver));
    alerts_raise(state, loss, entry_for_diff(EVENT_CHANGE, message, &diff, NULL), &diff, findings);
}

static const Waiver *longest_lasting(const Waivers *waivers, const char *name, const Snapshot *now) {
    const Waiver *found = NULL;

    FOREACH (waiver, waivers)
        if (streq(waiver->name, name) && waiver_is_for(waiver, &now->cpu) &&
            (!found || waiver_days_left(waiver, now->time_s) > waiver_days_left(found, now->time_s)))
            found = waiver;
    return found;
}

void approved_losses_review(State *state, const Waivers *waivers, const Findings *findings) {
    const Assessment *now = &state->assessment;

    for (size_t i = 0; i < state->approved_losses.count;) {
        Alert *loss = &state->approved_losses.items[i];
        const Waiver *waiver = longest_lasting(waivers, loss->waiver, &now->snapshot);
        const bool stands = waiver && !alert_is_over(loss, now, findings);

        if (stands && waiver_days_left(waiver, now->snapshot.time_s) >= 0) {
            i++;
            continue;
        }
        if (stands)
            raise_loss(state, TAKE(*loss), waiver, findings);
        alert_clear(loss);
        LIST_REMOVE(&state->approved_losses, i);
        state->dirty = true;
    }
}
