#include "cli/cli.h"

#include <stdarg.h>
#include <stdio.h>

#include "build_config.h"
#include "output/cost.h"
#include "service/job.h"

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

void view_clear(View *view) {
    auditor_clear(&view->auditor);
    strings_clear(&view->problems);
}

/* State that came with a cloned image says nothing about this machine. */
static void put_in_place_of_saved(State *state, Snapshot *live) {
    if (state->has_snapshot && !snapshot_same_machine(&state->snapshot, live))
        state_clear(state);
    if (state->has_snapshot)
        snapshot_remember(live, &state->snapshot);
    state->has_boot_entry &= streq(state->snapshot.host.boot_id, live->host.boot_id) &&
                             snapshot_same_kernel(&state->snapshot, live);
    snapshot_clear(&state->snapshot);
    state->snapshot = TAKE(*live);
    state->has_snapshot = true;
}

int view_load(const Invocation *invocation, unsigned needs, View *ret, Error *error) {
    Auditor *auditor = &ret->auditor;
    Store store = STORE_INIT(state_folder(invocation));
    Snapshot live = {0};

    *ret = (View){0};
    config_load(invocation->options[OPTION_CONFIG], &auditor->config, &ret->problems);
    ret->config_is_sound = ret->problems.count == 0;
    if (needs & NEED_BASELINES)
        config_load_baselines(&auditor->config, &auditor->baselines, &ret->problems);
    if (needs & NEED_STATE && store.folder)
        store_load(&store, &auditor->state, &ret->problems);
    if (!(needs & NEED_MACHINE))
        return 0;

    const int r = snapshot_read(invocation->options[OPTION_ROOT], now_read().real_s, &live, error);
    if (r >= 0)
        put_in_place_of_saved(&auditor->state, &live);
    return r;
}

void view_read_boot_files(View *view, const char *root) {
    CLEANUP(boot_entry_clear) BootEntry entry;
    const State *state = &view->auditor.state;

    boot_entry_find(root, &entry);
    if (entry.known || !state->has_boot_entry || geteuid() == 0)
        auditor_take_boot_entry(&view->auditor, &entry);
}

int view_probe(View *view, Json **ret_output, Error *error) {
    State *state = &view->auditor.state;
    AUTO_FREE char *program = probe_program_path(), *request = rounds_request(&state->rounds);
    AUTO_JSON Json *output = NULL;
    Round round;

    int r = job_run((JobOrder){"probe", (const char *const[]){program, "--request", NULL}, request,
                               PROBE_TIME_LIMIT_S, .local = true},
                    &output, error);
    if (r >= 0)
        r = round_from_probe(output, &state->snapshot, &round, error);
    if (r < 0)
        return r;
    rounds_add(&state->rounds, &round);
    probe_output_complete(output, &round);
    if (ret_output)
        *ret_output = TAKE(output);
    return 0;
}
