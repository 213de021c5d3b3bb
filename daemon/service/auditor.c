#include "service/auditor.h"

#include <stdio.h>

#include "audit/flaws.h"

void auditor_clear(Auditor *auditor) {
    state_clear(&auditor->state);
    config_clear(&auditor->config);
    baselines_clear(&auditor->baselines);
}

void auditor_queue_for_hooks(Auditor *auditor, const Entry *entry, const Diff *diff) {
    State *state = &auditor->state;
    const char *event = entry_get(entry, "MITAUDIT_EVENT"), *id = entry_get(entry, "MITAUDIT_ALERT_ID");
    AUTO_JSON Json *input = json_new_document();
    AUTO_JSON Json *machine = json_new_object();

    if (!auditor->has_hooks)
        return;
    snapshot_to_json(&state->snapshot, machine);
    json_put_string(input, "event", event);
    json_put_string(input, "id", id);
    json_put_string(input, "message", entry_get(entry, "MESSAGE"));
    json_put_time(input, "time", state->snapshot.time_s);
    json_put(input, "host", json_object_get(json_get(machine, "host")));
    json_put(input, "cpu", json_object_get(json_get(machine, "cpu")));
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

static void report_change(Auditor *auditor, const Snapshot *before, const Findings *findings) {
    State *state = &auditor->state;
    AUTO_DIFF Diff diff = {0};

    diff_snapshots(before, &state->snapshot, &diff);
    policy_approve(&auditor->config.policy, before, &state->snapshot, &diff);
    if (diff_severity(&diff) == SEVERITY_NONE)
        return;

    Entry entry = entry_for_change(&diff);
    if (diff_severity(&diff) >= SEVERITY_WARNING) {
        CLEANUP(alert_clear) Alert alert = alert_from_diff(&diff, before, &state->snapshot);
        STRING_SET(alert.id, state_next_id(state, &entry).text);
        alert.message = string_copy(entry_get(&entry, "MESSAGE"));
        entry_add(&entry, "ALERT_ID", alert.id);
        auditor_queue_for_hooks(auditor, &entry, &diff);
        if (alert.severity == SEVERITY_CRITICAL || !alert_is_over(&alert, &state->snapshot, findings))
            open_alert(state, TAKE(alert));
    }
    state_record(state, entry, state->snapshot.time_s);
}

static void add_alert_fields(Entry *entry, const char *id, const char *names) {
    AUTO_FREE char *copy = string_copy(names);
    AUTO_TEXT Text spaced = {0};

    FOREACH_WORD (name, copy, ", ") {
        text_separate(&spaced, " ");
        text_add(&spaced, "%s", name);
    }
    entry_add(entry, "ALERT_ID", id);
    entry_add(entry, "FLAWS", spaced.data);
}

static void resolve_alerts(Auditor *auditor, size_t older_count, const Findings *findings) {
    State *state = &auditor->state;

    for (size_t i = 0; i < older_count && i < state->alerts.count;) {
        const Alert *alert = &state->alerts.items[i];
        if (!alert_is_over(alert, &state->snapshot, findings)) {
            i++;
            continue;
        }

        AUTO_FREE char *names = alert_names(alert);
        AUTO_FREE char *message = string_format(alert->severity == SEVERITY_CRITICAL
                                                    ? "Alert %s is resolved: protection is back for %s."
                                                    : "Alert %s is resolved: policy is met for %s.",
                                                alert->id, names);
        Entry entry = entry_new(EVENT_RESOLVED, LOG_NOTICE, message);
        add_alert_fields(&entry, alert->id, names);
        auditor_queue_for_hooks(auditor, &entry, &(Diff){0});
        state_record(state, entry, state->snapshot.time_s);
        close_alert(state, i);
        older_count--;
    }
}

/* A clone owes nothing of its origin's; after a new board, the machine's own history still holds. */
static void start_afresh(State *state, const Snapshot *before) {
    const bool is_clone = before->host.machine_id[0] && state->snapshot.host.machine_id[0] &&
                          !streq(before->host.machine_id, state->snapshot.host.machine_id);
    AUTO_FREE char *old_cpu = cpu_short_name(&before->cpu), *new_cpu = cpu_short_name(&state->snapshot.cpu);
    AUTO_STATE State old = TAKE(*state);

    *state = (State){.has_snapshot = true, .snapshot = TAKE(old.snapshot), .sequence = old.sequence};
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
                            signature_format(&state->snapshot.cpu.signature).text);
    Entry entry = entry_new(EVENT_RESET, LOG_NOTICE, message);
    entry_add(&entry, "CAUSE", cause_names[CAUSE_HARDWARE]);
    state_record(state, entry, state->snapshot.time_s);
}

static uint64_t snapshot_digest(const Snapshot *snapshot) {
    AUTO_JSON Json *json = json_new_object();

    snapshot_to_json(snapshot, json);
    json_object_object_del(json, "time");
    return string_hash(json_compact(json));
}

void auditor_take_snapshot(Auditor *auditor, Snapshot *snapshot) {
    State *state = &auditor->state;
    AUTO_SNAPSHOT Snapshot before = TAKE(state->snapshot);
    const bool had_snapshot = state->has_snapshot;

    state->snapshot = TAKE(*snapshot);
    state->has_snapshot = true;
    state->dirty |= !had_snapshot;
    if (!had_snapshot)
        return;
    if (!snapshot_same_machine(&before, &state->snapshot)) {
        start_afresh(state, &before);
        return;
    }

    snapshot_remember(&state->snapshot, &before);
    if (!streq(before.host.boot_id, state->snapshot.host.boot_id) ||
        !snapshot_same_kernel(&before, &state->snapshot)) {
        state->has_boot_entry = false;
        boot_entry_clear(&state->boot_entry);
    }

    CLEANUP(findings_clear) Findings findings = {0};
    const size_t older_alerts = state->alerts.count;
    policy_findings(&auditor->config.policy, &state->snapshot, &findings);
    if (snapshot_digest(&before) != snapshot_digest(&state->snapshot)) {
        state->dirty = true;
        report_change(auditor, &before, &findings);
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

static uint64_t boot_entry_digest(const BootEntry *entry) {
    AUTO_JSON Json *json = json_new_object();

    boot_entry_to_json(entry, json);
    return string_hash(json_compact(json));
}

bool auditor_take_boot_entry(Auditor *auditor, BootEntry *entry) {
    State *state = &auditor->state;
    const bool is_new =
        !state->has_boot_entry || boot_entry_digest(entry) != boot_entry_digest(&state->boot_entry);

    state->dirty |= is_new;
    boot_entry_clear(&state->boot_entry);
    state->boot_entry = TAKE(*entry);
    state->has_boot_entry = true;
    return is_new;
}

static bool names_anything(const State *state, const char *target) {
    FOREACH (item, &state->history)
        if (strcasecmp(item->id, target) == 0)
            return true;
    return flaw_find(target) || snapshot_find(&state->snapshot, target) || streq(target, CHANGE_MICROCODE);
}

static void record_acknowledgement(State *state, const Acknowledgement *ack, const char *id,
                                   const char *names) {
    char reason[REASON_LIMIT_BYTES], user[72];

    STRING_SET(reason, ack->reason);
    STRING_SET(user, ack->user);
    AUTO_FREE char *message = string_format("Alert %s (%s) was acknowledged by %s%s%s", id, names, user,
                                            reason[0] ? ": " : ".", reason);
    Entry entry = entry_new(EVENT_ACK, LOG_NOTICE, message);
    add_alert_fields(&entry, id, names);
    entry_add(&entry, "USER", user);
    entry_add(&entry, "REASON", reason);
    state_record(state, entry, ack->time_s);
}

int auditor_acknowledge(Auditor *auditor, const Acknowledgement *ack, Strings *ids, Error *error) {
    State *state = &auditor->state;
    const Flaw *flaw = ack->target ? flaw_find(ack->target) : NULL;
    const char *name = flaw ? flaw->name : ack->target;

    for (size_t i = 0; i < state->alerts.count; i++) {
        Alert *alert = &state->alerts.items[i];
        const bool whole = !ack->target || strcasecmp(alert->id, ack->target) == 0;
        AUTO_FREE char *names = whole ? alert_names(alert) : string_copy(name);

        /* Accepting one flaw must not silence the others that fell with it. */
        if (!whole && !alert_drop_item(alert, name))
            continue;
        strings_add(ids, alert->id);
        record_acknowledgement(state, ack, alert->id, names);
        if (whole || alert->items.count == 0)
            close_alert(state, i--);
    }
    if (ids->count == 0 && ack->target && !names_anything(state, ack->target))
        return error_set(
            error, ENOENT,
            "'%.60s' is neither an alert's id nor a flaw; 'mitaudit status' lists the open alerts",
            ack->target);
    return 0;
}
