#include "service/hook_runner.h"

#include <sys/param.h>

#include "service/hook_files.h"

enum {
    FIRST_RETRY_S = 5,
    LONGEST_RETRY_S = 3600,
};

static void on_answer(void *userdata, Json *answer, const char *failure) {
    HookRunner *runner = userdata;
    State *state = &runner->ledger->auditor.state;
    AUTO_STRINGS Strings failures = {0};

    if (failure)
        strings_add(&failures, failure);
    json_get_strings(answer, "failures", &failures);
    JSON_FOREACH (result, json_get(answer, "deliveries"))
        state->run.dirty |= deliveries_take_result(&state->deliveries, result);

    AUTO_FREE char *joined = strings_join(&failures, "; ");
    AUTO_FREE char *message =
        failures.count > 0 ? string_format("A hook failed and will be tried again: %s.", joined) : NULL;
    ledger_trouble(runner->ledger, TROUBLE_HOOK, message);
    runner->retry_s = message ? MIN(MAX(2 * runner->retry_s, FIRST_RETRY_S), LONGEST_RETRY_S) : 0;
    if (message)
        timer_set(&runner->retry_timer, 1000 * runner->retry_s);
    ledger_commit(runner->ledger);
}

void hook_runner_start(HookRunner *runner) {
    Auditor *auditor = &runner->ledger->auditor;

    if (auditor->state.deliveries.count == 0 || job_is_running(&runner->job))
        return;

    AUTO_JSON Json *request = json_new_document();
    Json *deliveries = json_put_array(request, "deliveries");
    json_put_integer(request, "timeout_s", auditor->config.hook_timeout_s);
    FOREACH (delivery, &auditor->state.deliveries)
        delivery_to_json(delivery, json_append_object(deliveries));
    auditor->state.run.has_new_deliveries = false;
    helper_start(HELPER_HOOK, runner->access, json_compact(request), &runner->job, runner->loop, on_answer,
                 runner);
}

void hook_runner_find_hooks(HookRunner *runner) {
    Auditor *auditor = &runner->ledger->auditor;
    AUTO_STRINGS Strings problems = {0};

    hook_files_survey(auditor->config.folder, auditor->state.run.has_hooks, &problems);
    ledger_problems(runner->ledger, TROUBLE_HOOK_FILES, &problems, "'mitaudit hooks' lists those that run.");
}

static void on_retry_due(void *userdata) {
    hook_runner_start(userdata);
}

int hook_runner_init(HookRunner *runner, Ledger *ledger, const HelperAccess *access, sd_event *loop) {
    *runner = (HookRunner){ledger, access, loop};
    return timer_init(&runner->retry_timer, loop, on_retry_due, runner);
}

void hook_runner_clear(HookRunner *runner) {
    job_cancel(&runner->job);
    timer_clear(&runner->retry_timer);
}
