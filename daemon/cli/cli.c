#include "cli/cli.h"

#include <stdarg.h>
#include <stdio.h>

#include "build_config.h"
#include "service/auditor.h"
#include "state/learning.h"

#define INSTALLED_RUNTIME_FOLDER "/run/mitaudit-notice"

int fail(const char *format, ...) {
    char message[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    string_clean(message);
    fflush(stdout);
    fprintf(stderr, "mitaudit: %s\n", message);
    return EXIT_TROUBLE;
}

int fail_on_problems(const Strings *problems) {
    FOREACH (problem, problems)
        fail("%s", *problem);
    return problems->count > 0 ? EXIT_TROUBLE : EXIT_SUCCESS;
}

void print_json(Json *owned) {
    puts(json_pretty(owned));
    json_object_put(owned);
}

const char *state_folder(const Invocation *invocation) {
    if (invocation->options[OPTION_STATE_DIR])
        return invocation->options[OPTION_STATE_DIR];
    return invocation->options[OPTION_ROOT] ? NULL : MITAUDIT_STATE_DIR;
}

Store store_of(const Invocation *invocation) {
    const char *folder = state_folder(invocation);

    return STORE_INIT(folder, or_else(getenv(RUNTIME_FOLDER_VARIABLE),
                                      streq(folder, MITAUDIT_STATE_DIR) ? INSTALLED_RUNTIME_FOLDER : NULL));
}

Knowledge *load_knowledge_or_warn(const Invocation *invocation) {
    AUTO_STRINGS Strings problems = {0};
    Knowledge *knowledge = load_knowledge(invocation->options[OPTION_CONFIG], &problems);

    fail_on_problems(&problems);
    return knowledge;
}

void view_clear(View *view) {
    state_clear(&view->state);
    baselines_clear(&view->baselines);
    config_clear(&view->config);
    knowledge_release(&view->knowledge);
    strings_clear(&view->problems);
}

static void put_in_place_of_saved(const Knowledge *knowledge, State *state, Snapshot *live) {
    AUTO_ASSESSMENT Assessment saved;

    /* State that came with a cloned image says nothing about this machine. */
    if (state->has_snapshot && identity_compare(&state->assessment.snapshot, live) != IDENTITY_SAME)
        state_clear(state);
    state_take_snapshot(state, knowledge, live, &saved);
}

/* The saved state may be out of date, and no service has left a newer one. So this finds what an audit would.
 */
static void audit_in_memory(View *view, Snapshot *live) {
    Auditor auditor = {view->knowledge, TAKE(view->state), view->config, view->baselines};

    auditor_take_snapshot(&auditor, live);
    view->state = auditor.state;
}

int view_load(const Invocation *invocation, unsigned needs, View *ret, Error *error) {
    const char *config = invocation->options[OPTION_CONFIG], *root = invocation->options[OPTION_ROOT];
    Store store = store_of(invocation);
    Snapshot live = {0};

    *ret = (View){0};
    ret->knowledge = load_knowledge(config, &ret->problems);
    config_load(config, root, ret->knowledge, &ret->config, &ret->problems);
    if (needs & NEED_STATE && store.folder)
        store_load(&store, ret->knowledge, &ret->state, &ret->problems);
    const size_t other_problems = ret->problems.count;
    if (needs & NEED_BASELINES)
        load_baselines(&ret->config, &ret->baselines, &ret->problems);
    ret->baseline_problems = ret->problems.count - other_problems;
    if (!(needs & NEED_MACHINE))
        return 0;

    const int r = snapshot_read(ret->knowledge, root, now_read().real_s, &live, error);
    if (r < 0)
        return r;
    ret->state_is_unsaved = store.has_unsaved;
    if (ret->state.has_snapshot && !store.has_unsaved && store_check_disk(&store) < 0)
        audit_in_memory(ret, &live);
    else
        put_in_place_of_saved(ret->knowledge, &ret->state, &live);
    return 0;
}

void view_report(const View *view, const Invocation *invocation, Report *ret) {
    const Store store = store_of(invocation);
    const Now now = now_read();
    Troubles *troubles = &ret->troubles;

    state_report(&view->state, &view->config, &view->baselines, ret);
    for (size_t i = 0; i + view->baseline_problems < view->problems.count; i++)
        strings_add_owned(&troubles->with_files, string_copy_clean(view->problems.items[i]));
    troubles->config_is_broken = view->config.policy.may_lack_waivers;
    troubles->service_is_silent = !invocation->options[OPTION_ROOT] &&
                                  store_heartbeat_is_stale(&store, ret->assessment->snapshot.host.boot_id,
                                                           &now, &troubles->last_audit_s);
}

void view_read_boot_files(View *view, const char *root) {
    CLEANUP(boot_entry_clear) BootEntry entry;
    const State *state = &view->state;

    boot_entry_find(view->knowledge, root, &entry);

    const bool service_sees_more = state->has_boot_entry && geteuid() != 0;
    if (service_sees_more && entry.microcode.next_boot.kind == OFFER_UNKNOWN)
        entry.microcode = state->boot_entry.microcode;
    if (entry.known || !service_sees_more)
        state_take_boot_entry(&view->state, &entry);
}

void load_baselines_quietly(const Config *config, Baselines *baselines) {
    AUTO_STRINGS Strings problems = {0};

    load_baselines(config, baselines, &problems);
}

void view_catch_up(View *view, const char *root, const Estimate *estimate) {
    Observed *observed = &view->state.observed;
    Counters counters;

    if (observed->days.count == 0 || !counters_read(root, view->state.assessment.snapshot.time_s, &counters))
        return;
    /* Under systemd-nspawn the service sees another boot id, in a boot that began before its last sample. */
    if (counters.booted_s != 0 && counters.booted_s < observed->last.time_s)
        STRING_SET(counters.boot_id, observed->last.boot_id);
    observed_add(observed, &counters, estimate);
}
