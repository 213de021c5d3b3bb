/* The entries about the present. Each is owed only when it has news. */
#include <inttypes.h>

#include "base/clock.h"
#include "service/auditor.h"

#define STATUS_REPEAT_S DAY_S /* so that a fleet can tell a quiet host from a silent one */

/* Leaves out what KVM's coming and going moves. */
static uint64_t status_digest(const Auditor *auditor, const Report *report) {
    const Snapshot *snapshot = &report->assessment->snapshot;
    AUTO_JSON Json *json = json_new_object();

    findings_to_json(&report->findings, json_put_array(json, "findings"));
    alerts_to_json(report->alerts, json_put_array(json, "alerts"));
    waivers_to_json(report->policy, &snapshot->cpu, json_put_array(json, "waivers"));

    const State *state = &auditor->state;
    const HistoryItem *latest =
        state->history.count > 0 ? &state->history.items[state->history.count - 1] : &(HistoryItem){0};
    AUTO_FREE char *facts =
        string_format("%s|%s|%" PRId64 "|%d|%d|%s|%" PRId64 "|%s", snapshot->host.kernel, snapshot->host.name,
                      snapshot->cpu.microcode, snapshot->cpu.smt, next_boot_is_weaker(&report->next_boot),
                      json_compact(json), latest->time_s, or_empty(latest->message));
    return string_hash(facts);
}

static uint64_t cost_digest(const Estimate *estimate) {
    const WorkloadCost *desktop = &estimate->workloads[WORKLOAD_DESKTOP];
    AUTO_FREE char *facts = string_format(
        "%d|%" PRIx64 "|%s|%d", desktop->evidence, mechanisms_comparable(estimate->prices.active),
        percent_format(desktop->slowdown.mid).text, estimate->round_count > 0);

    return string_hash(facts);
}

static void announce_next_boot(Auditor *auditor, const NextBoot *next) {
    State *state = &auditor->state;
    AUTO_FREE char *sentence = next_boot_sentence(next);

    /* Files that are being rewritten are no reason to warn a second time afterwards. */
    if (!next_boot_is_known(next) ||
        !state_mark(state, MARK_NEXT_BOOT, next_boot_is_weaker(next) ? string_hash(sentence) : 0) ||
        !next_boot_is_weaker(next))
        return;

    Entry entry = entry_for_next_boot(next);
    entry_add(&entry, "ALERT_ID", state_next_id(state, &entry).text);
    auditor_queue_for_hooks(auditor, &entry, &next->diff);
    state_record(state, entry, state->assessment.snapshot.time_s);
}

void auditor_announce(Auditor *auditor, const Report *report, bool with_cost) {
    State *state = &auditor->state;
    const int64_t now_s = report->assessment->snapshot.time_s;
    AUTO_FREE char *policy = policy_sentence(&report->findings, &report->expiry_notes);
    const bool has_policy_news = findings_any_unwaived(&report->findings) || report->expiry_notes.count > 0;

    announce_next_boot(auditor, &report->next_boot);
    if (state_mark(state, MARK_STATUS, status_digest(auditor, report)) ||
        llabs(now_s - state->status_logged_s) >= STATUS_REPEAT_S) {
        state->status_logged_s = now_s;
        state_owe(state, entry_for_status(report));
    }
    if (state_mark(state, MARK_POLICY, has_policy_news ? string_hash(policy) : 0))
        state_owe(state, entry_for_policy(report));
    if (with_cost && state_mark(state, MARK_COST, cost_digest(&report->estimate)))
        state_owe(state, entry_for_cost(&report->estimate));
}

void auditor_forget_announcements(Auditor *auditor) {
    auditor->state.marks[MARK_STATUS] = auditor->state.marks[MARK_COST] = 0;
}
