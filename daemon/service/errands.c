/* The daemon's side of the three helpers: when to ask, and what to do with the answer. */
#include <sys/param.h>
#include <sys/random.h>

#include "service/schedule.h"
#include "service/service_private.h"

enum {
    BOOT_LIMIT_S = 60,
    LOAD_WINDOW_MS = 1000,
    FIRST_HOOK_RETRY_S = 5,
    LONGEST_HOOK_RETRY_S = 3600,
};

static double roll_dice(void) {
    uint16_t value = 0;

    if (getrandom(&value, sizeof value, GRND_NONBLOCK) != sizeof value)
        value = (uint16_t)clock_read_us(CLOCK_MONOTONIC);
    return value / 65536.0;
}

static bool may_probe(const Service *service) {
    return service->auditor.config.probes_enabled && !service->options.root &&
           service->auditor.state.has_snapshot;
}

void errands_schedule_probe(Service *service, bool after_failure) {
    const Auditor *auditor = &service->auditor;
    const Now now = now_read();

    if (!may_probe(service) || service->options.once)
        return;

    const Setup setup = setup_of(&auditor->state.assessment);
    timer_set(service, TIMER_PROBE,
              1000 * schedule_delay_s(&auditor->state.rounds, &setup, auditor->config.probe_interval_s, &now,
                                      after_failure, roll_dice()));
}

void errands_measure_load(Service *service) {
    service->ticks = machine_ticks();
    timer_set(service, TIMER_LOAD, LOAD_WINDOW_MS);
}

void errands_probe_if_polite(Service *service) {
    const Now now = now_read();
    const CpuTicks ticks = machine_ticks();
    const unsigned cpus = (unsigned)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    const Conditions conditions = {
        .on_battery = machine_on_battery(),
        .busy_cpus = cpus * (double)(ticks.busy - service->ticks.busy) /
                     (double)MAX(ticks.total - service->ticks.total, 1),
        .cpus = cpus,
        .undisturbed_s =
            now.boot_s - now.awake_s > service->suspended_s + 1 ? 0 : now.awake_s - service->resumed_at_s,
    };

    if (schedule_obstacle(&service->auditor.state.rounds, service->auditor.config.probe_interval_s,
                          now.real_s, &conditions))
        errands_schedule_probe(service, true);
    else
        errands_probe(service);
}

static void on_probed(void *userdata, Json *answer, const char *failure) {
    Service *service = userdata;
    Round round = {.cpu_ms = ROUND_BUDGET_MS}; /* one that failed is charged in full */
    Error error;

    if (answer && round_from_probe(answer, &service->auditor.state.assessment, &round, &error) < 0)
        failure = error.text;
    round.time_s = now_read().real_s;
    /* The mitigations moved under the probe, so its timings belong to neither state. */
    if (!failure && !setup_equal(&round.setup, &service->probed_setup))
        round.core_count = 0;

    AUTO_FREE char *message = failure ? string_format("A probe round was lost: %s.", failure) : NULL;
    ledger_trouble(service, TROUBLE_PROBE, message);
    auditor_take_round(&service->auditor, &round);
    service->cost_is_due = true;
    ledger_commit(service);
    errands_schedule_probe(service, !round_is_conclusive(&round));
}

void errands_probe(Service *service) {
    if (!may_probe(service) || job_is_running(&service->probe_job))
        return;

    AUTO_FREE char *program = probe_program_path(), *request = rounds_request(&service->auditor.state.rounds);
    service->probed_setup = setup_of(&service->auditor.state.assessment);
    job_start(&service->probe_job, service->loop,
              &(JobOrder){"probe", (const char *const[]){program, "--request", NULL}, request,
                          PROBE_TIME_LIMIT_S, on_probed, service});
}

static void note_result(State *state, Json *result, Strings *failures) {
    for (size_t i = 0; i < state->deliveries.count; i++) {
        Delivery *delivery = &state->deliveries.items[i];
        const size_t done_before = delivery->done.count;
        AUTO_STRINGS Strings failed = {0};

        if (!streq(delivery->key, json_get_string(result, "key")))
            continue;
        strings_clear(&delivery->done);
        json_get_strings(result, "done", &delivery->done);
        json_get_strings(result, "failures", &failed);
        FOREACH (failure, &failed)
            strings_add_once(failures, *failure);
        state->dirty |= failed.count == 0 || delivery->done.count != done_before;
        if (failed.count == 0) {
            delivery_clear(delivery);
            LIST_REMOVE(&state->deliveries, i);
        }
        return;
    }
}

static void on_hooks_ran(void *userdata, Json *answer, const char *failure) {
    Service *service = userdata;
    AUTO_STRINGS Strings failures = {0};

    if (failure || json_get_string(answer, "error"))
        strings_add(&failures, or_else(failure, json_get_string(answer, "error")));
    JSON_FOREACH (result, json_get(answer, "deliveries"))
        note_result(&service->auditor.state, result, &failures);

    AUTO_FREE char *joined = strings_join(&failures, "; ");
    AUTO_FREE char *message =
        failures.count > 0 ? string_format("A hook failed and will be tried again: %s.", joined) : NULL;
    ledger_trouble(service, TROUBLE_HOOK, message);
    service->hook_retry_s =
        message ? MIN(MAX(2 * service->hook_retry_s, FIRST_HOOK_RETRY_S), LONGEST_HOOK_RETRY_S) : 0;
    if (message && !service->options.once)
        timer_set(service, TIMER_HOOKS, 1000 * service->hook_retry_s);
    ledger_commit(service);
}

void errands_run_hooks(Service *service) {
    const State *state = &service->auditor.state;
    const int64_t timeout_s = service->auditor.config.hook_timeout_s;

    if (state->deliveries.count == 0 || job_is_running(&service->hook_job))
        return;

    AUTO_JSON Json *request = json_new_document();
    AUTO_FREE char *program = program_path();
    Json *deliveries = json_put_array(request, "deliveries");
    json_put_integer(request, "timeout_s", timeout_s);
    FOREACH (delivery, &state->deliveries)
        delivery_to_json(delivery, json_append_object(deliveries));

    const char *config = service->options.config_path;
    service->auditor.hooks_have_news = false;
    job_start(&service->hook_job, service->loop,
              &(JobOrder){
                  "hook",
                  (const char *const[]){program, "helper", "hook", config ? "--config" : NULL, config, NULL},
                  json_compact(request), (timeout_s + 5) * (int64_t)state->deliveries.count + 30,
                  on_hooks_ran, service});
}

static void on_boot_files_read(void *userdata, Json *answer, const char *failure) {
    Service *service = userdata;
    CLEANUP(boot_entry_clear) BootEntry entry = {0};
    Error error;

    if (answer && boot_entry_from_json(answer, &entry, &error) < 0)
        failure = error.text;

    AUTO_FREE char *message = failure ? string_format("Cannot look at the next boot: %s.", failure) : NULL;
    ledger_trouble(service, TROUBLE_BOOT, message);
    if (!failure && state_take_boot_entry(&service->auditor.state, &entry))
        ledger_commit(service);
}

void errands_read_boot_files(Service *service) {
    AUTO_FREE char *program = program_path();
    const char *root = service->options.root, *config = service->options.config_path;
    const char *argv[] = {program, "helper", "boot", NULL, NULL, NULL, NULL, NULL}, **next = argv + 3;

    if (root) {
        *next++ = "--root";
        *next++ = root;
    }
    if (config) {
        *next++ = "--config";
        *next = config;
    }

    /* Whatever the running helper has read may be out of date already. */
    job_cancel(&service->boot_job);
    service->audits_since_boot_check = 0;
    job_start(
        &service->boot_job, service->loop,
        &(JobOrder){"boot", argv, NULL, BOOT_LIMIT_S, on_boot_files_read, service, .local = root != NULL});
}
