#include "state/state.h"

#include <inttypes.h>
#include <stdio.h>

#include "assess/assess.h"

const Field history_item_fields[] = {
    {"time", FIELD_TIME, AT(HistoryItem, time_s)},
    {"event", FIELD_TEXT, AT(HistoryItem, event)},
    {"id", FIELD_TEXT, AT(HistoryItem, id)},
    {"severity", FIELD_TEXT, AT(HistoryItem, severity)},
    {"kernel", FIELD_STRING, AT(HistoryItem, kernel)},
    {"message", FIELD_STRING, AT(HistoryItem, message)},
    {"user", FIELD_STRING, AT(HistoryItem, user)},
    {"reason", FIELD_STRING, AT(HistoryItem, reason)},
    {0},
};

static const Field known_finding_fields[] = {
    {"name", FIELD_TEXT, AT(KnownFinding, name)},
    {"severity", FIELD_NAME, AT(KnownFinding, severity), NAMED_BY(severity_names)},
    {"event_id", FIELD_TEXT, AT(KnownFinding, event_id)},
    {"untold", FIELD_BOOL, AT(KnownFinding, is_untold), .is_optional = true},
    {0},
};

static const Field cost_change_fields[] = {
    {"time", FIELD_TIME, AT(CostChange, time_s)},
    {"probe", FIELD_TEXT, AT(CostChange, probe)},
    {"ratio", FIELD_NUMBER, AT(CostChange, ratio), .decimals = 4},
    {"cause", FIELD_TEXT, AT(CostChange, cause)},
    {0},
};

static const Field owed_fields[] = {{"fields", FIELD_STRINGS}, {0}};

/* These two only group members of the state. */
static const Field logged_fields[] = {
    {"status", FIELD_DIGEST, AT(State, marks[MARK_STATUS])},
    {"policy", FIELD_DIGEST, AT(State, marks[MARK_POLICY])},
    {"cost", FIELD_DIGEST, AT(State, marks[MARK_COST])},
    {"cost_change", FIELD_DIGEST, AT(State, marks[MARK_STEP])},
    {"next_boot", FIELD_DIGEST, AT(State, marks[MARK_NEXT_BOOT])},
    {"status_time", FIELD_TIME, AT(State, status_logged_s)},
    {0},
};
static const Field judged_fields[] = {{"known_parameters", FIELD_STRINGS, AT(State, known_parameters)}, {0}};

/* The snapshot, the boot entry, the rounds, the observed cost and the deliveries have forms of their own. */
const Field state_fields[] = {
    {"sequence", FIELD_INTEGER, AT(State, sequence)},
    {"judged", FIELD_OBJECT, .fields = judged_fields},
    {"alerts", FIELD_LIST, AT(State, alerts), OF_ITEMS(Alert, alert_fields), .limit = ALERT_LIMIT,
     .is_required = true},
    {"approved_losses", FIELD_LIST, AT(State, approved_losses), OF_ITEMS(Alert, alert_fields)},
    {"lapsed_losses", FIELD_LIST, AT(State, lapsed_losses), OF_ITEMS(Alert, alert_fields),
     .is_optional = true},
    {"boot_warning_id", FIELD_TEXT, AT(State, boot_warning_id)},
    {"known_findings", FIELD_LIST, AT(State, known_findings), OF_ITEMS(KnownFinding, known_finding_fields)},
    {"policy_digest", FIELD_DIGEST, AT(State, policy_digest)},
    {"owed", FIELD_LIST, AT(State, owed), OF_ITEMS(Entry, owed_fields), .limit = OWED_LIMIT,
     .is_required = true},
    {"history", FIELD_LIST, AT(State, history), OF_ITEMS(HistoryItem, history_item_fields),
     .limit = HISTORY_LIMIT, .is_required = true},
    {"logged", FIELD_OBJECT, .fields = logged_fields},
    {"good_kernels", FIELD_LIST, AT(State, good_kernels), OF_ITEMS(GoodKernel, good_kernel_fields),
     .limit = VULNERABILITY_LIMIT, .may_lose_items = true},
    {"kernel_updates", FIELD_LIST, AT(State, kernel_updates), OF_ITEMS(KernelUpdate, kernel_update_fields)},
    {"cost_change", FIELD_OBJECT, AT(State, cost_change), .fields = cost_change_fields, .is_optional = true},
    {0},
};

void state_clear(State *state) {
    record_clear(state_fields, state);
    assessment_clear(&state->assessment);
    deliveries_clear(&state->deliveries);
    rounds_clear(&state->rounds);
    observed_clear(&state->observed);
    boot_entry_clear(&state->boot_entry);
    json_object_put(state->unknown_keys);
    strings_clear(&state->vanished_alerts);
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
    state->run.dirty = true;
}

void state_record(State *state, Entry entry, int64_t time_s) {
    if (state->history.count == HISTORY_LIMIT) {
        record_clear(history_item_fields, &state->history.items[0]);
        LIST_REMOVE(&state->history, 0);
    }

    HistoryItem *item = LIST_ADD(&state->history);
    *item = (HistoryItem){
        .time_s = time_s,
        .kernel = string_copy(state->assessment.snapshot.host.kernel),
        .message = string_copy(entry_get(&entry, "MESSAGE")),
        .user = string_copy(entry_get(&entry, "MITAUDIT_USER")),
        .reason = string_copy(entry_get(&entry, "MITAUDIT_REASON")),
    };
    STRING_SET(item->event, entry_get(&entry, "MITAUDIT_EVENT"));
    STRING_SET(item->id, entry_get(&entry, "MITAUDIT_ALERT_ID"));
    STRING_SET(item->severity, entry_get(&entry, "MITAUDIT_SEVERITY"));
    if (!entry_get(&entry, "MITAUDIT_KERNEL"))
        entry_add(&entry, "KERNEL", state->assessment.snapshot.host.kernel);
    state_owe(state, entry);
}

bool state_mark(State *state, Mark which, uint64_t digest) {
    const bool is_new = state->marks[which] != digest;

    state->marks[which] = digest;
    state->run.dirty |= is_new;
    return is_new;
}

/* Derived, not drawn: if the state cannot be saved, the same change gets the same id again. */
ShortText state_next_id(State *state, const Entry *entry) {
    AUTO_FREE char *facts = string_format("%s|%s|%" PRId64 "|%s", state->assessment.snapshot.host.machine_id,
                                          state->assessment.snapshot.host.boot_id, state->sequence++,
                                          entry_get(entry, "MESSAGE"));
    ShortText id;

    snprintf(id.text, sizeof id.text, "%012" PRIx64, string_hash(facts) >> 16);
    return id;
}

void state_report(const State *state, const Config *config, const Baselines *baselines, Report *ret) {
    static const BootEntry unread = {.reason = "the boot files have not been read yet"};

    *ret = (Report){&state->assessment, &config->policy,        &state->alerts,      &state->cost_change,
                    &state->observed,   &state->kernel_updates, &state->good_kernels};
    report_complete(ret, baselines, &state->rounds, state->has_boot_entry ? &state->boot_entry : &unread);
}

bool state_take_boot_entry(State *state, BootEntry *entry) {
    boot_entry_follow(entry, &state->boot_entry, state->has_boot_entry,
                      state->assessment.snapshot.host.kernel);

    const bool is_new = !state->has_boot_entry || !boot_entries_equal(entry, &state->boot_entry);

    state->run.dirty |= is_new;
    state->run.boot_entry_is_as_saved &= !is_new;
    boot_entry_clear(&state->boot_entry);
    state->boot_entry = TAKE(*entry);
    state->has_boot_entry = true;
    assessment_take_build(&state->assessment, &state->boot_entry.running_build);
    return is_new;
}

void state_reassess(State *state, const Knowledge *knowledge) {
    Snapshot snapshot = TAKE(state->assessment.snapshot);

    assessment_clear(&state->assessment);
    state->assessment = assess(knowledge, &snapshot, NULL);
    if (state->has_boot_entry)
        assessment_take_build(&state->assessment, &state->boot_entry.running_build);
}
