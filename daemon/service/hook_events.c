#include "service/hook_events.h"

#include <sys/param.h>

static const char *const resolution_names[RESOLUTION_COUNT] = {
    [RESOLUTION_RESTORED] = "restored",         [RESOLUTION_ACCEPTED] = "accepted",
    [RESOLUTION_ACKNOWLEDGED] = "acknowledged", [RESOLUTION_SUPERSEDED] = "superseded",
    [RESOLUTION_DROPPED] = "dropped",
};

/* Every event has all of these keys, so that a hook need not ask which it has got. */
static Json *new_input(const State *state, const char *event, const char *id, const char *message,
                       int64_t time_s, const Diff *diff) {
    Json *input = json_new_document();

    json_put_string(input, "event", event);
    json_put_string(input, "id", id);
    json_put_string(input, "message", message);
    json_put_time(input, "time", time_s);
    host_to_json(&state->assessment.snapshot.host, json_put_object(input, "host"));
    cpu_to_json(&state->assessment.snapshot.cpu, json_put_object(input, "cpu"));
    diff_to_json(diff, input);
    return input;
}

static void enqueue(State *state, Audience audience, const char *event, const char *id, Json *input) {
    if (!state->run.has_hooks[audience])
        return;

    AUTO_FREE char *given_up = deliveries_add(&state->deliveries, audience, event, id, json_compact(input));
    state->run.has_new_deliveries = state->run.dirty = true;
    if (!given_up)
        return;

    AUTO_FREE char *message =
        string_format("The hooks have not taken %d events, so %s is given up.", DELIVERY_LIMIT, given_up);
    Entry entry = entry_new(EVENT_TROUBLE, LOG_ERR, message);
    entry_add(&entry, "TOPIC", "hook");
    state_owe(state, entry);
}

void hook_events_open_alert(State *state, const Entry *entry, const Diff *diff, int64_t time_s) {
    const char *event = entry_get(entry, "MITAUDIT_EVENT"), *id = entry_get(entry, "MITAUDIT_ALERT_ID");
    AUTO_JSON Json *input = new_input(state, event, id, entry_get(entry, "MESSAGE"), time_s, diff);

    enqueue(state, AUDIENCE_ALERTS, event, id, input);
}

void hook_events_open_findings(State *state, const char *id, const char *message, const Findings *findings) {
    const char *event = events[EVENT_POLICY].name;
    AUTO_JSON Json *input =
        new_input(state, event, id, message, state->assessment.snapshot.time_s, &(Diff){0});
    Severity worst = SEVERITY_NONE;

    FOREACH (finding, findings)
        worst = MAX(worst, finding->severity);
    json_put_string(input, "severity", severity_names[worst]);
    findings_to_json(findings, json_put_array(input, "findings"));
    enqueue(state, AUDIENCE_POLICY, event, id, input);
}

void hook_events_close(State *state, Audience audience, const char *id, Resolution resolution,
                       const char *message, int64_t time_s) {
    const char *event = events[EVENT_RESOLVED].name;
    AUTO_JSON Json *input = new_input(state, event, id, message, time_s, &(Diff){0});

    json_put_string(input, "resolution", resolution_names[resolution]);
    enqueue(state, audience, event, id, input);
}

char *hook_input_for_test(const State *state) {
    AUTO_JSON Json *input =
        new_input(state, "test", "000000000000", "This is a test of the hook. Nothing has happened.",
                  state->assessment.snapshot.time_s, &(Diff){0});

    return string_copy(json_compact(input));
}
