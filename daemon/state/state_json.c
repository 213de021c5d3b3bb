#include "state/state_json.h"

#include <inttypes.h>

#include "assess/assess.h"
#include "assess/assessment_json.h"
#include "state/learning.h"

static const char *const mark_names[MARK_COUNT] = {
    [MARK_STATUS] = "status",    [MARK_POLICY] = "policy",       [MARK_COST] = "cost",
    [MARK_STEP] = "cost_change", [MARK_NEXT_BOOT] = "next_boot",
};

void history_item_to_json(const HistoryItem *item, Json *json) {
    json_put_time(json, "time", item->time_s);
    json_put_string(json, "event", item->event);
    json_put_string(json, "id", item->id);
    json_put_string(json, "severity", item->severity);
    json_put_string(json, "kernel", item->kernel);
    json_put_string(json, "message", item->message);
    json_put_string(json, "user", item->user);
    json_put_string(json, "reason", item->reason);
}

/* Release 1.0.0 refuses a longer list, and would hand policy events to the wrong hooks. */
static void deliveries_to_json(const Deliveries *deliveries, Json *json) {
    Json *first = json_put_array(json, "deliveries"), *more = json_put_array(json, "more_deliveries");

    FOREACH (delivery, deliveries) {
        const bool fits = delivery->audience == AUDIENCE_ALERTS && json_length(first) < DELIVERY_LIMIT;
        delivery_to_json(delivery, json_append_object(fits ? first : more));
    }
}

/* What is open beside the alerts. */
static void open_matters_to_json(const State *state, Json *json) {
    AUTO_FREE char *digest = string_format("%" PRIx64, state->policy_digest);
    Json *findings = json_put_array(json, "known_findings");

    FOREACH (known, &state->known_findings) {
        Json *item = json_append_object(findings);
        json_put_string(item, "name", known->name);
        json_put_string(item, "severity", severity_names[known->severity]);
        json_put_string(item, "event_id", known->event_id);
        if (known->is_untold)
            json_put_bool(item, "untold", true);
    }
    json_put_string(json, "policy_digest", digest);
    json_put_string(json, "boot_warning_id", state->boot_warning_id);
    alerts_to_json(&state->approved_losses, json_put_array(json, "approved_losses"));
}

/* The history and the marks have been read. */
static int open_matters_from_json(Json *json, State *state, Error *error) {
    JSON_FOREACH (item, json_get(json, "known_findings")) {
        const int severity = NAME_LOOKUP(severity_names, json_get_string(item, "severity"));
        KnownFinding *known = LIST_ADD(&state->known_findings);
        STRING_SET(known->name, json_get_string(item, "name"));
        STRING_SET(known->event_id, json_get_string(item, "event_id"));
        known->is_untold = json_get_bool(item, "untold");
        known->severity = severity < 0 ? SEVERITY_NONE : (Severity)severity;
    }
    parse_unsigned(json_get_string(json, "policy_digest"), 16, &state->policy_digest);
    STRING_SET(state->boot_warning_id, json_get_string(json, "boot_warning_id"));
    /* Release 1.0.0 kept the warning's id in the history only. */
    FOREACH (item, &state->history)
        if (state->policy_digest == 0 && state->marks[MARK_NEXT_BOOT] != 0 &&
            streq(item->event, events[EVENT_NEXT_BOOT].name))
            STRING_SET(state->boot_warning_id, item->id);
    return alerts_from_json(json_get(json, "approved_losses"), &state->approved_losses, error);
}

static void queues_to_json(const State *state, Json *json) {
    Json *owed = json_put_array(json, "owed"), *history = json_put_array(json, "history");

    FOREACH (entry, &state->owed)
        json_put_strings(json_append_object(owed), "fields", entry);
    deliveries_to_json(&state->deliveries, json);
    FOREACH (item, &state->history)
        history_item_to_json(item, json_append_object(history));
}

/* What this release made of the snapshot, for the next one to compare with its own view. */
static void judgement_to_json(const State *state, Json *json) {
    AUTO_FREE char *mechanisms_run = mechanisms_format(setup_of(&state->assessment).mechanisms, " ");

    json_put_string(json, "mechanisms", mechanisms_run);
    json_put_strings(json, "known_parameters", &state->known_parameters);
}

static void judgement_from_json(Json *json, State *state) {
    Json *judged = json_get(json, "judged"), *lines = json_get(json_get(json, "snapshot"), "vulnerabilities");
    const char *names = json_get_string(judged, "mechanisms");
    AUTO_STRINGS Strings rejudged = {0};
    MechanismSet mechanisms_then = 0;
    Error ignored;

    FOREACH_REPORTED (flaw, &state->assessment)
        if (!streq(json_get_string(json_get(lines, flaw->name), "verdict"), verdict_names[flaw->verdict]))
            strings_add(&rejudged, flaw->name);
    json_get_strings(judged, "known_parameters", &state->known_parameters);
    learning_keep_alerts(state, &rejudged);
    learning_keep_rounds(
        state, names && mechanisms_parse(names, &mechanisms_then, &ignored) >= 0 ? &mechanisms_then : NULL);
}

Json *state_to_json(const State *state) {
    Json *json = json_new_object();

    json_put_integer(json, "schema", STATE_FORMAT);
    json_put_integer(json, "sequence", state->sequence);
    if (state->has_snapshot) {
        assessment_to_json(&state->assessment, json_put_object(json, "snapshot"));
        judgement_to_json(state, json_put_object(json, "judged"));
    }
    alerts_to_json(&state->alerts, json_put_array(json, "alerts"));
    queues_to_json(state, json);
    open_matters_to_json(state, json);

    Json *marks = json_put_object(json, "logged");
    for (Mark mark = 0; mark < MARK_COUNT; mark++) {
        AUTO_FREE char *digest = string_format("%" PRIx64, state->marks[mark]);
        json_put_string(marks, mark_names[mark], digest);
    }
    json_put_time(marks, "status_time", state->status_logged_s);
    good_kernels_to_json(&state->good_kernels, json_put_array(json, "good_kernels"));
    rounds_to_json(&state->rounds, json);
    observed_to_json(&state->observed, json);
    kernel_updates_to_json(&state->kernel_updates, json_put_array(json, "kernel_updates"));
    if (state->cost_change.time_s != 0) {
        Json *change = json_put_object(json, "cost_change");
        json_put_time(change, "time", state->cost_change.time_s);
        json_put_string(change, "probe", state->cost_change.probe);
        json_put_number(change, "ratio", state->cost_change.ratio, 4);
        json_put_string(change, "cause", state->cost_change.cause);
    }
    if (state->has_boot_entry)
        boot_entry_to_json(&state->boot_entry, json_put_object(json, "boot_entry"));
    return json;
}

static int check_shape(Json *json, Error *error) {
    static const struct {
        const char *key;
        size_t limit;
    } lists[] = {{"alerts", ALERT_LIMIT},
                 {"owed", OWED_LIMIT},
                 {"deliveries", DELIVERY_LIMIT},
                 {"history", HISTORY_LIMIT}};
    const int64_t format = json_get_integer(json, "schema", 0);

    if (format > STATE_FORMAT)
        return error_set(error, EPROTONOSUPPORT,
                         "written by a newer mitaudit (format %" PRId64 "; this one knows %d)", format,
                         STATE_FORMAT);
    if (format < 1 || !json_get(json, "snapshot"))
        return error_set(error, EBADMSG, "not mitaudit's state: it lacks \"schema\" or \"snapshot\"");
    FOREACH_ROW (list, lists)
        if (!json_get_typed(json, list->key, json_type_array) ||
            json_length(json_get(json, list->key)) > list->limit)
            return error_set(error, EBADMSG, "\"%s\" is not a list of at most %zu items", list->key,
                             list->limit);
    return 0;
}

static int queues_from_json(Json *json, State *state, Error *error) {
    JSON_FOREACH (item, json_get(json, "owed")) {
        Entry *entry = LIST_ADD(&state->owed);
        json_get_strings(item, "fields", entry);
        FOREACH (field, entry)
            if (!strchr(*field, '=') || **field == '=' || **field == '_')
                return error_set(error, EBADMSG, "an owed entry has a field without a name");
        if (!entry_get(entry, "MESSAGE"))
            return error_set(error, EBADMSG, "an owed entry has no message");
    }
    JSON_FOREACH (entry, json_get(json, "history")) {
        HistoryItem *item = LIST_ADD(&state->history);
        *item = (HistoryItem){.time_s = json_get_time(entry, "time"),
                              .kernel = json_copy_string(entry, "kernel"),
                              .message = json_copy_string(entry, "message"),
                              .user = json_copy_string(entry, "user"),
                              .reason = json_copy_string(entry, "reason")};
        STRING_SET(item->event, json_get_string(entry, "event"));
        STRING_SET(item->id, json_get_string(entry, "id"));
        STRING_SET(item->severity, json_get_string(entry, "severity"));
    }

    const int r = deliveries_from_json(json_get(json, "deliveries"), &state->deliveries, error);
    return r < 0 ? r : deliveries_from_json(json_get(json, "more_deliveries"), &state->deliveries, error);
}

int state_from_json(const Knowledge *knowledge, Json *json, State *ret, Error *error) {
    Json *marks = json_get(json, "logged"), *change = json_get(json, "cost_change");
    AUTO_STATE State state = {
        .has_snapshot = true,
        .sequence = json_get_integer(json, "sequence", 0),
        .status_logged_s = json_get_time(marks, "status_time"),
        .cost_change = {.time_s = json_get_time(change, "time"), .ratio = json_get_number(change, "ratio")},
        .has_boot_entry = json_get(json, "boot_entry") != NULL,
        .boot_entry_is_as_saved = json_get(json, "boot_entry") != NULL,
    };

    AUTO_SNAPSHOT Snapshot snapshot = {0};

    for (Mark mark = 0; mark < MARK_COUNT; mark++)
        parse_unsigned(json_get_string(marks, mark_names[mark]), 16, &state.marks[mark]);
    int r = check_shape(json, error);
    if (r >= 0)
        r = snapshot_from_json(json_get(json, "snapshot"), &snapshot, error);
    if (r >= 0)
        r = alerts_from_json(json_get(json, "alerts"), &state.alerts, error);
    if (r >= 0)
        r = queues_from_json(json, &state, error);
    if (r >= 0)
        r = open_matters_from_json(json, &state, error);
    if (r >= 0)
        r = boot_entry_from_json(json_get(json, "boot_entry"), &state.boot_entry, error);
    if (r < 0)
        return r;
    good_kernels_from_json(json_get(json, "good_kernels"), &state.good_kernels);
    rounds_from_json(json, &state.rounds);
    observed_from_json(json, &state.observed);
    state.assessment = assess(knowledge, &snapshot, NULL);
    judgement_from_json(json, &state);
    kernel_updates_from_json(json_get(json, "kernel_updates"), &state.kernel_updates);
    STRING_SET(state.cost_change.probe, json_get_string(change, "probe"));
    STRING_SET(state.cost_change.cause, json_get_string(change, "cause"));
    *ret = TAKE(state);
    return 0;
}

void state_relearn(State *state, const Knowledge *knowledge) {
    AUTO_JSON Json *json = state_to_json(state);
    State relearned;
    Error ignored;

    if (state_from_json(knowledge, json, &relearned, &ignored) < 0) {
        assessment_renew(&state->assessment, knowledge);
        return;
    }
    relearned.dirty = state->dirty;
    memcpy(relearned.has_hooks, state->has_hooks, sizeof state->has_hooks);
    state_clear(state);
    *state = relearned;
}
