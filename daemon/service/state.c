#include "service/state.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const mark_names[MARK_COUNT] = {
    [MARK_STATUS] = "status",    [MARK_POLICY] = "policy",       [MARK_COST] = "cost",
    [MARK_STEP] = "cost_change", [MARK_NEXT_BOOT] = "next_boot",
};

static void history_item_clear(HistoryItem *item) {
    free(item->kernel);
    free(item->message);
    free(item->user);
    free(item->reason);
}

void delivery_clear(Delivery *delivery) {
    free(delivery->input);
    strings_clear(&delivery->done);
}

void state_clear(State *state) {
    snapshot_clear(&state->snapshot);
    alerts_clear(&state->alerts);
    FOREACH (entry, &state->owed)
        strings_clear(entry);
    LIST_CLEAR(&state->owed);
    FOREACH (delivery, &state->deliveries)
        delivery_clear(delivery);
    LIST_CLEAR(&state->deliveries);
    FOREACH (item, &state->history)
        history_item_clear(item);
    LIST_CLEAR(&state->history);
    rounds_clear(&state->rounds);
    boot_entry_clear(&state->boot_entry);
    *state = (State){0};
}

/* If the journal stays away for long, routine entries make room for the ones that matter. */
void state_owe(State *state, Entry entry) {
    if (state->owed.count == OWED_LIMIT) {
        size_t least = 0;
        for (size_t i = 1; i < state->owed.count; i++)
            if (entry_priority(&state->owed.items[i]) > entry_priority(&state->owed.items[least]))
                least = i;
        strings_clear(&state->owed.items[least]);
        LIST_REMOVE(&state->owed, least);
    }
    *LIST_ADD(&state->owed) = entry;
    state->dirty = true;
}

void state_record(State *state, Entry entry, int64_t time_s) {
    if (state->history.count == HISTORY_LIMIT) {
        history_item_clear(&state->history.items[0]);
        LIST_REMOVE(&state->history, 0);
    }

    HistoryItem *item = LIST_ADD(&state->history);
    *item = (HistoryItem){
        .time_s = time_s,
        .kernel = string_copy(state->snapshot.host.kernel),
        .message = string_copy(entry_get(&entry, "MESSAGE")),
        .user = string_copy(entry_get(&entry, "MITAUDIT_USER")),
        .reason = string_copy(entry_get(&entry, "MITAUDIT_REASON")),
    };
    STRING_SET(item->event, entry_get(&entry, "MITAUDIT_EVENT"));
    STRING_SET(item->id, entry_get(&entry, "MITAUDIT_ALERT_ID"));
    STRING_SET(item->severity, entry_get(&entry, "MITAUDIT_SEVERITY"));
    if (!entry_get(&entry, "MITAUDIT_KERNEL"))
        entry_add(&entry, "KERNEL", state->snapshot.host.kernel);
    state_owe(state, entry);
}

bool state_mark(State *state, Mark which, uint64_t digest) {
    const bool is_new = state->marks[which] != digest;

    state->marks[which] = digest;
    state->dirty |= is_new;
    return is_new;
}

/* Derived, not drawn: if the state cannot be saved, the same change gets the same id again. */
ShortText state_next_id(State *state, const Entry *entry) {
    AUTO_FREE char *facts =
        string_format("%s|%s|%" PRId64 "|%s", state->snapshot.host.machine_id, state->snapshot.host.boot_id,
                      state->sequence++, entry_get(entry, "MESSAGE"));
    ShortText id;

    snprintf(id.text, sizeof id.text, "%012" PRIx64, string_hash(facts) >> 16);
    return id;
}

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

void delivery_to_json(const Delivery *delivery, Json *json) {
    json_put_string(json, "key", delivery->key);
    json_put_string(json, "input", delivery->input);
    json_put_strings(json, "done", &delivery->done);
}

static void queues_to_json(const State *state, Json *json) {
    Json *owed = json_put_array(json, "owed"), *deliveries = json_put_array(json, "deliveries"),
         *history = json_put_array(json, "history");

    FOREACH (entry, &state->owed)
        json_put_strings(json_append_object(owed), "fields", entry);
    FOREACH (delivery, &state->deliveries)
        delivery_to_json(delivery, json_append_object(deliveries));
    FOREACH (item, &state->history)
        history_item_to_json(item, json_append_object(history));
}

Json *state_to_json(const State *state) {
    Json *json = json_new_object();

    json_put_integer(json, "schema", STATE_FORMAT);
    json_put_integer(json, "sequence", state->sequence);
    if (state->has_snapshot)
        snapshot_to_json(&state->snapshot, json_put_object(json, "snapshot"));
    alerts_to_json(&state->alerts, json_put_array(json, "alerts"));
    queues_to_json(state, json);

    Json *marks = json_put_object(json, "logged");
    for (Mark mark = 0; mark < MARK_COUNT; mark++) {
        AUTO_FREE char *digest = string_format("%" PRIx64, state->marks[mark]);
        json_put_string(marks, mark_names[mark], digest);
    }
    json_put_time(marks, "status_time", state->status_logged_s);
    rounds_to_json(&state->rounds, json);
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
    JSON_FOREACH (item, json_get(json, "deliveries")) {
        Delivery *delivery = LIST_ADD(&state->deliveries);
        STRING_SET(delivery->key, json_get_string(item, "key"));
        delivery->input = json_copy_string(item, "input");
        json_get_strings(item, "done", &delivery->done);
        if (!delivery->input || !delivery->key[0])
            return error_set(error, EBADMSG, "a delivery lacks its key or input");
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
    return 0;
}

int state_from_json(Json *json, State *ret, Error *error) {
    Json *marks = json_get(json, "logged"), *change = json_get(json, "cost_change");
    AUTO_STATE State state = {
        .has_snapshot = true,
        .sequence = json_get_integer(json, "sequence", 0),
        .status_logged_s = json_get_time(marks, "status_time"),
        .cost_change = {.time_s = json_get_time(change, "time"), .ratio = json_get_number(change, "ratio")},
        .has_boot_entry = json_get(json, "boot_entry") != NULL,
    };

    int r = check_shape(json, error);
    if (r >= 0)
        r = snapshot_from_json(json_get(json, "snapshot"), &state.snapshot, error);
    if (r >= 0)
        r = alerts_from_json(json_get(json, "alerts"), &state.alerts, error);
    if (r >= 0)
        r = queues_from_json(json, &state, error);
    if (r >= 0)
        r = boot_entry_from_json(json_get(json, "boot_entry"), &state.boot_entry, error);
    if (r < 0)
        return r;
    for (Mark mark = 0; mark < MARK_COUNT; mark++)
        parse_unsigned(json_get_string(marks, mark_names[mark]), 16, &state.marks[mark]);
    rounds_from_json(json, &state.rounds);
    STRING_SET(state.cost_change.probe, json_get_string(change, "probe"));
    STRING_SET(state.cost_change.cause, json_get_string(change, "cause"));
    *ret = TAKE(state);
    return 0;
}
