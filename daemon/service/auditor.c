#include "service/auditor.h"

#include <stdio.h>

#include "assess/assess.h"
#include "audit/approval.h"
#include "audit/compare.h"
#include "state/learning.h"

void auditor_clear(Auditor *auditor) {
    state_clear(&auditor->state);
    config_clear(&auditor->config);
    baselines_clear(&auditor->baselines);
}

void auditor_queue_for_hooks(Auditor *auditor, const Entry *entry, const Diff *diff) {
    State *state = &auditor->state;
    const char *event = entry_get(entry, "MITAUDIT_EVENT"), *id = entry_get(entry, "MITAUDIT_ALERT_ID");
    AUTO_JSON Json *input = json_new_document();

    if (!auditor->has_hooks)
        return;
    json_put_string(input, "event", event);
    json_put_string(input, "id", id);
    json_put_string(input, "message", entry_get(entry, "MESSAGE"));
    json_put_time(input, "time", state->assessment.snapshot.time_s);
    host_to_json(&state->assessment.snapshot.host, json_put_object(input, "host"));
    cpu_to_json(&state->assessment.snapshot.cpu, json_put_object(input, "cpu"));
    diff_to_json(diff, input);

    if (state->deliveries.count == DELIVERY_LIMIT) {
        AUTO_FREE char *message =
            string_format("The hooks have not taken %d events; the oldest, %s, is given up.", DELIVERY_LIMIT,
                          state->deliveries.items[0].key);
        state_owe(state, entry_new(EVENT_TROUBLE, LOG_ERR, message));
        delivery_clear(&state->deliveries.items[0]);
        LIST_REMOVE(&state->deliveries, 0);
    }
    Delivery *delivery = LIST_ADD(&state->deliveries);
    snprintf(delivery->key, sizeof delivery->key, "%s:%s", event, id);
    delivery->input = string_copy(json_compact(input));
    auditor->hooks_have_news = true;
}

static void close_alert(State *state, size_t index) {
    alert_clear(&state->alerts.items[index]);
    LIST_REMOVE(&state->alerts, index);
}

static void open_alert(State *state, Alert alert) {
    if (state->alerts.count == ALERT_LIMIT) {
        size_t mildest = 0;
        for (size_t i = 1; i < state->alerts.count; i++)
            if (state->alerts.items[i].severity < state->alerts.items[mildest].severity)
                mildest = i;
        close_alert(state, mildest);
    }
    *LIST_ADD(&state->alerts) = alert;
}

static void describe_items(Alert *alert, const Diff *diff) {
    FOREACH (item, &alert->items)
        FOREACH (change, &diff->changes)
            if (streq(change->name, item->name))
                string_replace(&item->description, change_description(change));
}

static void report_change(Auditor *auditor, const Assessment *before, const Findings *findings) {
    State *state = &auditor->state;
    AUTO_DIFF Diff diff = {0};

    assessments_compare(before, &state->assessment, &diff);
    waivers_approve(&auditor->config.policy.waivers, before, &state->assessment, &diff);
    if (diff_severity(&diff) == SEVERITY_NONE)
        return;

    Entry entry = entry_for_change(&diff);
    if (diff_severity(&diff) >= SEVERITY_WARNING) {
        CLEANUP(alert_clear)
        Alert alert = alert_from_diff(&diff, &before->snapshot, &state->assessment.snapshot);
        describe_items(&alert, &diff);
        STRING_SET(alert.id, state_next_id(state, &entry).text);
        alert.message = string_copy(entry_get(&entry, "MESSAGE"));
        entry_add(&entry, "ALERT_ID", alert.id);
        auditor_queue_for_hooks(auditor, &entry, &diff);
        if (alert.severity == SEVERITY_CRITICAL || !alert_is_over(&alert, &state->assessment, findings))
            open_alert(state, TAKE(alert));
    }
    state_record(state, entry, state->assessment.snapshot.time_s);
}

static void add_alert_fields(Entry *entry, const char *id, const Strings *flaws) {
    AUTO_FREE char *spaced = strings_join(flaws, " ");

    entry_add(entry, "ALERT_ID", id);
    entry_add(entry, "FLAWS", spaced);
}

static void resolve_alerts(Auditor *auditor, size_t older_count, const Findings *findings) {
    State *state = &auditor->state;

    for (size_t i = 0; i < older_count && i < state->alerts.count;) {
        const Alert *alert = &state->alerts.items[i];
        if (!alert_is_over(alert, &state->assessment, findings)) {
            i++;
            continue;
        }

        AUTO_STRINGS Strings flaws = {0};
        alert_flaws(alert, &flaws);
        AUTO_FREE char *names = strings_join(&flaws, ", ");
        AUTO_FREE char *message = string_format(alert->severity == SEVERITY_CRITICAL
                                                    ? "Alert %s is resolved: protection is back for %s."
                                                    : "Alert %s is resolved: policy is met for %s.",
                                                alert->id, names);
        Entry entry = entry_new(EVENT_RESOLVED, LOG_NOTICE, message);
        add_alert_fields(&entry, alert->id, &flaws);
        auditor_queue_for_hooks(auditor, &entry, &(Diff){0});
        state_record(state, entry, state->assessment.snapshot.time_s);
        close_alert(state, i);
        older_count--;
    }
}

/* A clone owes nothing of its origin's; after a new board, the machine's own history still holds. */
static void start_afresh(State *state, const Snapshot *before) {
    const bool is_clone = before->host.machine_id[0] && state->assessment.snapshot.host.machine_id[0] &&
                          !streq(before->host.machine_id, state->assessment.snapshot.host.machine_id);
    AUTO_FREE char *old_cpu = cpu_short_name(&before->cpu),
                   *new_cpu = cpu_short_name(&state->assessment.snapshot.cpu);
    AUTO_STATE State old = TAKE(*state);

    *state = (State){.has_snapshot = true,
                     .assessment = TAKE(old.assessment),
                     .known_parameters = TAKE(old.known_parameters),
                     .sequence = old.sequence};
    if (!is_clone) {
        state->history = TAKE(old.history);
        state->owed = TAKE(old.owed);
        state->deliveries = TAKE(old.deliveries);
    }

    AUTO_FREE char *message =
        is_clone
            ? string_copy("The saved state came from another machine, probably with a cloned image. Starting "
                          "afresh; policy still applies.")
            : string_format("The CPU changed from %s (%s) to %s (%s). Starting afresh; policy still applies.",
                            old_cpu, signature_format(&before->cpu.signature).text, new_cpu,
                            signature_format(&state->assessment.snapshot.cpu.signature).text);
    Entry entry = entry_new(EVENT_RESET, LOG_NOTICE, message);
    entry_add(&entry, "CAUSE", cause_names[CAUSE_HARDWARE]);
    state_record(state, entry, state->assessment.snapshot.time_s);
}

void auditor_take_snapshot(Auditor *auditor, Snapshot *snapshot) {
    State *state = &auditor->state;
    const bool had_snapshot = state->has_snapshot;
    const bool is_same_machine = had_snapshot && snapshot_same_machine(&state->assessment.snapshot, snapshot);

    if (is_same_machine)
        learning_align_parameters(state, snapshot);
    AUTO_ASSESSMENT Assessment before = TAKE(state->assessment);
    const Snapshot *now = &state->assessment.snapshot;
    state->assessment = assess(auditor->knowledge, snapshot, is_same_machine ? &before : NULL);
    state->has_snapshot = true;
    state->dirty |= !had_snapshot;
    learning_note_known_parameters(state);
    if (had_snapshot && !is_same_machine)
        start_afresh(state, &before.snapshot);
    if (!is_same_machine)
        return;

    if (!streq(before.snapshot.host.boot_id, now->host.boot_id) ||
        !snapshot_same_kernel(&before.snapshot, now))
        state->has_boot_entry = false;

    CLEANUP(findings_clear) Findings findings = {0};
    const size_t older_alerts = state->alerts.count;
    policy_findings(&auditor->config.policy, &state->assessment, &findings);
    if (!snapshot_equal(&before.snapshot, now)) {
        state->dirty = true;
        report_change(auditor, &before, &findings);
        FOREACH (alert, &state->alerts)
            alert_note_progress(alert, &state->assessment);
    }
    resolve_alerts(auditor, older_alerts, &findings);
}

void auditor_take_round(Auditor *auditor, const Round *round) {
    State *state = &auditor->state;
    Step step;

    rounds_add(&state->rounds, round);
    state->dirty = true;
    if (!round_is_conclusive(round) || !step_find(&state->rounds, &step) ||
        !state_mark(state, MARK_STEP, step_id(&step)))
        return;

    AUTO_FREE char *cause = step_likely_cause(&step);
    state->cost_change = (CostChange){.time_s = round->time_s,
                                      .ratio = step.moves[0].after_cycles / step.moves[0].before_cycles - 1};
    STRING_SET(state->cost_change.probe, probe_infos[step.moves[0].probe].name);
    STRING_SET(state->cost_change.cause, cause);
    state_record(state, entry_for_step(&step), round->time_s);
}

static bool names_anything(const Auditor *auditor, const char *target) {
    FOREACH (item, &auditor->state.history)
        if (strcasecmp(item->id, target) == 0)
            return true;
    return knowledge_find(auditor->knowledge, target).flaw ||
           assessment_flaw(&auditor->state.assessment, target) || streq(target, CHANGE_MICROCODE);
}

static void record_acknowledgement(State *state, const Acknowledgement *ack, const char *id,
                                   const Strings *flaws, const PartInfo *part) {
    AUTO_FREE char *joined = strings_join(flaws, ", ");
    AUTO_FREE char *names = part ? string_format("%s in %s", part->heading.name, joined) : TAKE(joined);
    char reason[REASON_LIMIT_BYTES], user[72];

    STRING_SET(reason, ack->reason);
    STRING_SET(user, ack->user);
    AUTO_FREE char *message = string_format("Alert %s (%s) was acknowledged by %s%s%s", id, names, user,
                                            reason[0] ? ": " : ".", reason);
    Entry entry = entry_new(EVENT_ACK, LOG_NOTICE, message);
    add_alert_fields(&entry, id, flaws);
    entry_add(&entry, "USER", user);
    entry_add(&entry, "REASON", reason);
    state_record(state, entry, ack->time_s);
}

int auditor_acknowledge(Auditor *auditor, const Acknowledgement *ack, Strings *ids, Error *error) {
    State *state = &auditor->state;
    const bool is_file = assessment_flaw(&state->assessment, ack->target) != NULL;
    const FlawQuery query =
        ack->target && !is_file ? knowledge_find(auditor->knowledge, ack->target) : (FlawQuery){0};
    const char *name = query.flaw ? query.flaw->name : ack->target;

    for (size_t i = 0; i < state->alerts.count; i++) {
        Alert *alert = &state->alerts.items[i];
        const bool whole = !ack->target || strcasecmp(alert->id, ack->target) == 0;
        AUTO_STRINGS Strings flaws = {0};

        /* Accepting one flaw must not silence the others that fell with it. */
        if (whole)
            alert_flaws(alert, &flaws);
        else if (alert_drop(alert, name, query.part ? query.part->heading.name : NULL))
            strings_add(&flaws, name);
        else
            continue;
        strings_add(ids, alert->id);
        record_acknowledgement(state, ack, alert->id, &flaws, query.part);
        if (whole || alert->items.count == 0)
            close_alert(state, i--);
        else
            string_replace(&alert->message, alert_sentence(alert));
    }
    if (ids->count == 0 && ack->target && !names_anything(auditor, ack->target))
        return error_set(
            error, ENOENT,
            "'%.60s' is neither an alert's id nor a flaw; 'mitaudit status' lists the open alerts",
            ack->target);
    return 0;
}
