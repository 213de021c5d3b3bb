#include "service/announce.h"

#include <inttypes.h>

#include "base/clock.h"
#include "output/summary.h"
#include "service/alerts.h"
#include "service/hook_events.h"

#define STATUS_REPEAT_S DAY_S /* so that a fleet can tell a quiet host from a silent one */

/* Leaves out what KVM's coming and going moves. */
static uint64_t status_digest(const State *state, const Report *report) {
    const Snapshot *snapshot = &report->assessment->snapshot;
    AUTO_JSON Json *json = json_new_object();

    findings_to_json(&report->findings, json_put_array(json, "findings"));
    alerts_to_json(report->alerts, json_put_array(json, "alerts"));
    waivers_to_json(report->policy, snapshot, json_put_array(json, "waivers"));

    const HistoryItem *latest =
        state->history.count > 0 ? &state->history.items[state->history.count - 1] : &(HistoryItem){0};
    AUTO_FREE char *facts = string_format(
        "%s|%s|%" PRId64 "|%d|%d|%d|%s|%" PRId64 "|%s", snapshot->host.kernel, snapshot->host.name,
        snapshot->cpu.microcode, snapshot->cpu.smt, next_boot_is_weaker(&report->next_boot),
        report_health(report), json_compact(json), latest->time_s, or_empty(latest->message));
    /* A fleet must hear of a waiting kernel before it is booted. */
    return string_hash(facts) ^ string_hash(report_waiting_kernel(report));
}

/* The start of the running day is in it, so that the observed cost is told once a day. */
static uint64_t cost_digest(const Report *report) {
    const Estimate *estimate = &report->estimate;
    const Period lately = observed_lately(report->observed);
    const int64_t day_s = period_is_telling(&lately) ? observed_day_start_s(report->observed) : 0;
    const Figure *desktop = &estimate->workloads[WORKLOAD_DESKTOP];
    AUTO_FREE char *facts =
        string_format("%" PRId64 "|%d|%" PRIx64 "|%s|%d", day_s, desktop->evidence,
                      mechanisms_comparable(estimate->prices.active),
                      percent_format(desktop->slowdown.mid).text, estimate->round_count > 0);

    return string_hash(facts);
}

/* One warning is open at a time. It is withdrawn, or replaced by one that says something else. */
static void announce_next_boot(State *state, const NextBoot *next, int64_t now_s) {
    const bool is_weaker = next_boot_is_weaker(next), was_weaker = state_warns_of_next_boot(state);
    const bool entry_is_as_saved = TAKE(state->run.boot_entry_is_as_saved);
    const bool has_rebooted = state->has_boot_entry && TAKE(state->run.is_first_reading_of_boot);
    AUTO_FREE char *sentence = next_boot_sentence(next, DETAIL_ALL);

    /* Files that are being rewritten cannot be read for a moment, so a warning outlasts "cannot tell". Only
     * after a reboot is it over: the boot that it was about is past. */
    if (!next_boot_is_known(next)) {
        if (was_weaker && has_rebooted) {
            alerts_supersede_boot_warning(state, "the machine has booted, and what boots next is not known",
                                          now_s);
            state_mark(state, MARK_NEXT_BOOT, 0);
        }
        return;
    }
    if (!state_mark(state, MARK_NEXT_BOOT, is_weaker ? string_hash(sentence) : 0))
        return;
    if (!is_weaker) {
        alerts_withdraw_boot_warning(state, &next->diff, now_s);
        return;
    }
    /* Other words for the same boot files come from a new release, and are no news. */
    if (was_weaker && entry_is_as_saved)
        return;
    alerts_supersede_boot_warning(state, "another one replaces it", now_s);

    Entry entry = entry_for_next_boot(next);
    STRING_SET(state->boot_warning_id, state_next_id(state, &entry).text);
    entry_add(&entry, "ALERT_ID", state->boot_warning_id);
    hook_events_open_alert(state, &entry, &next->diff, now_s);
    state_record(state, entry, now_s);
}

void announce(State *state, const Report *report, bool with_cost, int64_t now_s) {
    AUTO_FREE char *policy =
        findings_sentence(report->assessment->knowledge, &report->findings, &report->expiry_notes);
    const bool has_policy_news = findings_any_unwaived(&report->findings) || report->expiry_notes.count > 0;

    if (state->has_boot_entry)
        policy_events_update_microcode(state, &report->findings);
    announce_next_boot(state, &report->next_boot, now_s);
    /* The boot files may still sharpen the remedies, and each of the following is said once. */
    if (state->run.awaits_boot_files)
        return;
    if (state_mark(state, MARK_STATUS, status_digest(state, report)) ||
        llabs(now_s - state->status_logged_s) >= STATUS_REPEAT_S) {
        state->status_logged_s = now_s;
        state_owe(state, entry_for_status(report));
    }
    policy_events_tell(state, &report->findings);
    if (state_mark(state, MARK_POLICY, has_policy_news ? string_hash(policy) : 0))
        state_owe(state, entry_for_policy(report));
    if (with_cost && state_mark(state, MARK_COST, cost_digest(report)))
        state_owe(state, entry_for_cost(report));
}

void announce_again(State *state) {
    state->marks[MARK_STATUS] = state->marks[MARK_COST] = 0;
}

void announce_findings_again(State *state) {
    /* Not 0, which says that the policy was met: if it is met now, that is news too. */
    if (state->marks[MARK_POLICY] != 0)
        state->marks[MARK_POLICY] = 1;
}
