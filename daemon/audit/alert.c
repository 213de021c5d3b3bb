#include "audit/alert.h"

static void item_clear(AlertItem *item) {
    free(item->before);
    strings_clear(&item->parts);
}

void alert_clear(Alert *alert) {
    FOREACH (item, &alert->items)
        item_clear(item);
    LIST_CLEAR(&alert->items);
    free(TAKE(alert->cause_text));
    free(TAKE(alert->message));
}

void alerts_clear(Alerts *alerts) {
    FOREACH (alert, alerts)
        alert_clear(alert);
    LIST_CLEAR(alerts);
}

static AlertItem *add_item(Alert *alert, const char *name, const char *before) {
    AlertItem *item = LIST_ADD(&alert->items);

    STRING_SET(item->name, name);
    item->before = string_copy_clean(before);
    return item;
}

Alert alert_from_diff(const Diff *diff, const Snapshot *before, const Snapshot *after) {
    Alert alert = {.severity = diff_severity(diff), .time_s = after->time_s, .smt_before = before->cpu.smt};

    STRING_SET(alert.kernel, after->host.kernel);
    if (diff->causes.count > 0) {
        STRING_SET(alert.cause, cause_names[diff->causes.items[0].kind]);
        alert.cause_text = string_copy(diff->causes.items[0].text);
    }
    FOREACH (change, &diff->changes) {
        if (change_severity(change) != alert.severity)
            continue;
        AlertItem *item = add_item(&alert, change->name, change->before);
        FOREACH (part, &change->parts)
            strings_add(&item->parts, *part);
    }
    return alert;
}

static bool is_restored(const Alert *alert, const AlertItem *item, const Snapshot *now) {
    const Vulnerability *vulnerability = snapshot_find(now, item->name);
    const Circumstances circumstances = {.smt_before = alert->smt_before, .smt_after = now->cpu.smt};
    uint64_t revision = 0;
    Status before, status;

    if (streq(item->name, CHANGE_MICROCODE))
        return parse_unsigned(item->before, 16, &revision) && now->cpu.microcode >= (int64_t)revision;
    if (!vulnerability)
        return false;
    status_parse(item->name, item->before, &before);
    snapshot_known_status(now, vulnerability, &status);
    if (!status.understood)
        return false;

    AUTO_STRINGS Strings fallen = {0};
    if (transition_kind(&before, &status, &circumstances, &fallen) != KIND_WEAKENED)
        return true;
    /* Another part that has fallen since has an alert of its own. */
    FOREACH (part, &fallen)
        if (streq(*part, PART_MAIN) || strings_contain(&item->parts, *part))
            return false;
    return fallen.count > 0 && item->parts.count > 0 && !status.hides_parts;
}

static bool is_tolerated(const AlertItem *item, const Findings *findings) {
    const Finding *finding = findings_find(findings, item->name);

    return !finding || finding->waived;
}

bool alert_is_over(const Alert *alert, const Snapshot *now, const Findings *findings) {
    FOREACH (item, &alert->items)
        if (alert->severity == SEVERITY_CRITICAL ? !is_restored(alert, item, now)
                                                 : !is_tolerated(item, findings))
            return false;
    return true;
}

bool alert_drop_item(Alert *alert, const char *name) {
    for (size_t i = 0; i < alert->items.count; i++)
        if (streq(alert->items.items[i].name, name)) {
            item_clear(&alert->items.items[i]);
            LIST_REMOVE(&alert->items, i);
            return true;
        }
    return false;
}

char *alert_names(const Alert *alert) {
    Text text = {0};

    FOREACH (item, &alert->items) {
        text_separate(&text, ", ");
        text_add(&text, "%s", item->name);
    }
    return text_take(&text);
}

char *update_name(const char *cause, const char *kernel, const char *cause_text) {
    if (streq(cause, cause_names[CAUSE_KERNEL]))
        return string_format("kernel %s", kernel);
    return string_copy(or_else(cause_text, "an unknown cause"));
}

void alerts_to_json(const Alerts *alerts, Json *array) {
    FOREACH (alert, alerts) {
        Json *json = json_append_object(array);
        json_put_string(json, "id", alert->id);
        json_put_string(json, "severity", severity_names[alert->severity]);
        json_put_time(json, "time", alert->time_s);
        json_put_string(json, "kernel", alert->kernel);
        json_put_string(json, "cause", alert->cause);
        json_put_string(json, "cause_text", alert->cause_text);
        json_put_string(json, "message", alert->message);
        json_put_tristate(json, "smt_before", alert->smt_before);

        Json *items = json_put_array(json, "flaws");
        FOREACH (item, &alert->items) {
            Json *entry = json_append_object(items);
            json_put_string(entry, "name", item->name);
            json_put_string(entry, "before", item->before);
            json_put_strings(entry, "parts", &item->parts);
        }
    }
}

int alerts_from_json(Json *array, Alerts *alerts, Error *error) {
    JSON_FOREACH (json, array) {
        const int severity = NAME_LOOKUP(severity_names, json_get_string(json, "severity"));
        if (severity < 0 || !json_get_string(json, "id"))
            return error_set(error, EBADMSG, "an alert lacks its id or severity");

        Alert *alert = LIST_ADD(alerts);
        STRING_SET(alert->id, json_get_string(json, "id"));
        STRING_SET(alert->kernel, json_get_string(json, "kernel"));
        STRING_SET(alert->cause, json_get_string(json, "cause"));
        alert->severity = (Severity)severity;
        alert->time_s = json_get_time(json, "time");
        alert->smt_before = json_get_tristate(json, "smt_before");
        alert->cause_text = json_copy_string(json, "cause_text");
        alert->message = json_copy_string(json, "message");
        JSON_FOREACH (entry, json_get(json, "flaws"))
            json_get_strings(
                entry, "parts",
                &add_item(alert, json_get_string(entry, "name"), json_get_string(entry, "before"))->parts);
    }
    return 0;
}
