#include "state/state.h"

#include <inttypes.h>
#include <stdio.h>

static void history_item_clear(HistoryItem *item) {
    free(item->kernel);
    free(item->message);
    free(item->user);
    free(item->reason);
}

void state_clear(State *state) {
    assessment_clear(&state->assessment);
    strings_clear(&state->known_parameters);
    alerts_clear(&state->alerts);
    alerts_clear(&state->approved_losses);
    LIST_CLEAR(&state->known_findings);
    kernel_updates_clear(&state->kernel_updates);
    LIST_CLEAR(&state->good_kernels);
    FOREACH (entry, &state->owed)
        strings_clear(entry);
    LIST_CLEAR(&state->owed);
    deliveries_clear(&state->deliveries);
    FOREACH (item, &state->history)
        history_item_clear(item);
    LIST_CLEAR(&state->history);
    rounds_clear(&state->rounds);
    observed_clear(&state->observed);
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
    state->dirty |= is_new;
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

    state->dirty |= is_new;
    state->boot_entry_is_as_saved &= !is_new;
    boot_entry_clear(&state->boot_entry);
    state->boot_entry = TAKE(*entry);
    state->has_boot_entry = true;
    return is_new;
}
