#include <signal.h>
#include <sys/param.h>
#include <systemd/sd-daemon.h>

#include "service/hooks.h"
#include "service/service_private.h"

enum {
    /* Switching SMT sends an event for each thread, and the status files settle only after the last. */
    DEBOUNCE_MS = 1500,
    /* A path unit reports most changes to boot files at once; this catches the rest. */
    AUDITS_PER_BOOT_CHECK = 12,
    LOCK_TRIES = 40, /* `ack` holds the lock for a moment */
    LOCK_PAUSE_US = 50000,
    TIMER_ACCURACY_US = 50000,
};

static int on_timer(sd_event_source *source, uint64_t time_us, void *userdata) {
    const Timer *timer = userdata;

    (void)source;
    (void)time_us;
    timer->expired(timer->service);
    return 0;
}

static uint64_t from_now_us(int64_t delay_ms) {
    return (uint64_t)(clock_read_us(CLOCK_BOOTTIME) + delay_ms * 1000);
}

void timer_set(Service *service, TimerId id, int64_t delay_ms) {
    sd_event_source_set_time(service->timers[id].source, from_now_us(delay_ms));
    sd_event_source_set_enabled(service->timers[id].source, SD_EVENT_ONESHOT);
}

/* Only ever brings the time forward, so that a stream of events cannot put an audit off for good. */
static void timer_hasten(Service *service, TimerId id, int64_t delay_ms) {
    uint64_t due_us = 0;

    sd_event_source_get_time(service->timers[id].source, &due_us);
    if (sd_event_source_get_enabled(service->timers[id].source, NULL) <= 0 || due_us > from_now_us(delay_ms))
        timer_set(service, id, delay_ms);
}

static void report_problems(Service *service, Trouble trouble, const Strings *problems,
                            const char *consequence) {
    AUTO_FREE char *joined = strings_join(problems, "; "),
                   *message = string_format("%s. %s", joined, consequence);

    ledger_trouble(service, trouble, problems->count > 0 ? string_trim(message) : NULL);
}

static void load_flaw_files(Service *service) {
    AUTO_STRINGS Strings problems = {0};
    Auditor *auditor = &service->auditor;
    AUTO_KNOWLEDGE Knowledge *old = service->knowledge;

    auditor->knowledge = service->knowledge = load_knowledge(service->options.config_path, &problems);
    report_problems(service, TROUBLE_FLAWS, &problems,
                    "Auditing goes on with the flaw files that could be read.");
    if (auditor->state.has_snapshot)
        state_relearn(&auditor->state, auditor->knowledge);
}

static void load_config(Service *service, bool is_reload) {
    AUTO_STRINGS Strings problems = {0}, baseline_problems = {0};
    AUTO_CONFIG Config config;
    Auditor *auditor = &service->auditor;

    config_load(service->options.config_path, service->options.root, auditor->knowledge, &config, &problems);
    report_problems(service, TROUBLE_CONFIG, &problems,
                    is_reload ? "The previous configuration stays in force."
                              : "Auditing goes on with what could be read.");
    if (problems.count == 0 || !is_reload) {
        config_clear(&auditor->config);
        auditor->config = TAKE(config);
    }
    baselines_clear(&auditor->baselines);
    load_baselines(&auditor->config, &auditor->baselines, &baseline_problems);
    report_problems(service, TROUBLE_BASELINES, &baseline_problems,
                    "The cost is estimated from the other baselines.");
}

static Json *on_control(void *userdata, Json *request);

/* A folder that could not be used at first may come right later. */
static void open_control_socket(Service *service) {
    Error ignored;

    if (service->control.listener || service->store.lock_fd < 0 || service->options.once)
        return;
    service->control = (ControlServer){on_control, service, service->store.folder};
    control_listen(&service->control, service->loop, &ignored);
}

static int audit(Service *service, Error *error) {
    AUTO_SNAPSHOT Snapshot snapshot = {0};
    AUTO_STRINGS Strings hooks = {0};
    const Now now = now_read();
    Error ignored;

    const int r =
        snapshot_read(service->auditor.knowledge, service->options.root, now.real_s, &snapshot, error);
    if (r < 0)
        return r;
    /* Hooks that hold secrets may be hidden from us, and still be there for the hook unit. */
    service->auditor.has_hooks =
        hooks_list(service->auditor.config.folder, &hooks, &ignored) < 0 || hooks.count > 0;
    service->audited = now;
    auditor_take_snapshot(&service->auditor, &snapshot);
    ledger_commit(service);
    return 0;
}

static void audit_and_go_on(Service *service) {
    Error error;

    timer_set(service, TIMER_AUDIT, 1000 * service->auditor.config.audit_interval_s);
    AUTO_FREE char *message =
        audit(service, &error) < 0 ? string_format("Cannot audit: %s.", error.text) : NULL;
    ledger_trouble(service, TROUBLE_AUDIT, message);
    open_control_socket(service);

    const bool has_path_unit = !is_empty(getenv(HELPER_SOCKETS_VARIABLE)) && !service->options.root;
    const bool is_due = !has_path_unit || !service->auditor.state.has_boot_entry ||
                        ++service->audits_since_boot_check >= AUDITS_PER_BOOT_CHECK;
    if (is_due && !job_is_running(&service->boot_job))
        errands_read_boot_files(service);
}

static Json *on_control(void *userdata, Json *request) {
    Service *service = userdata;
    Json *answer = json_new_document();
    AUTO_STRINGS Strings ids = {0};
    Error error;

    if (streq(json_get_string(request, "request"), "boot-files-changed")) {
        timer_set(service, TIMER_BOOT, DEBOUNCE_MS);
        return answer;
    }
    if (!streq(json_get_string(request, "request"), "ack")) {
        json_put_string(answer, "error", "the service does not know this request");
        return answer;
    }

    const Acknowledgement ack = {json_get_string(request, "target"), json_get_string(request, "user"),
                                 json_get_string(request, "reason"), now_read().real_s};
    if (auditor_acknowledge(&service->auditor, &ack, &ids, &error) < 0)
        json_put_string(answer, "error", error.text);
    ledger_commit(service);
    if (ids.count > 0 && (service->auditor.state.dirty || service->store.frozen))
        json_put_string(answer, "error",
                        "acknowledged, but the service cannot save its state, so a restart may undo it");
    json_put_strings(answer, "acknowledged", &ids);
    return answer;
}

static void on_device_event(void *userdata) {
    timer_hasten(userdata, TIMER_AUDIT, DEBOUNCE_MS);
}

static void on_clock_event(void *userdata) {
    Service *service = userdata;
    const Now now = now_read();

    if (now.boot_s - now.awake_s > service->suspended_s + 1) {
        service->suspended_s = now.boot_s - now.awake_s;
        service->resumed_at_s = now.awake_s;
    }
    timer_hasten(service, TIMER_AUDIT, DEBOUNCE_MS);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *userdata) {
    Service *service = userdata;

    if (signal->ssi_signo != SIGHUP)
        return sd_event_exit(sd_event_source_get_event(source), 0);
    sd_notify(false, "RELOADING=1");
    /* Whoever reloads wants to hear if the file is still wrong. */
    service->troubles[TROUBLE_CONFIG] = service->troubles[TROUBLE_FLAWS] = 0;
    load_flaw_files(service);
    load_config(service, true);
    service->audits_since_boot_check = AUDITS_PER_BOOT_CHECK;
    audit_and_go_on(service);
    errands_schedule_probe(service, false);
    errands_run_hooks(service);
    sd_notify(false, "READY=1");
    return 0;
}

static int set_up_loop(Service *service) {
    static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
    static void (*const actions[TIMER_COUNT])(Service *) = {
        [TIMER_AUDIT] = audit_and_go_on,        [TIMER_PROBE] = errands_measure_load,
        [TIMER_LOAD] = errands_probe_if_polite, [TIMER_HOOKS] = errands_run_hooks,
        [TIMER_BOOT] = errands_read_boot_files,
    };
    sigset_t blocked;

    /* Neither a reader that has gone nor a file size limit may end the auditing. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&blocked);
    int r = sd_event_new(&service->loop);
    for (size_t i = 0; r >= 0 && i < ELEMENTS(signals); i++) {
        sigaddset(&blocked, signals[i]);
        sigprocmask(SIG_BLOCK, &blocked, NULL);
        r = sd_event_add_signal(service->loop, NULL, signals[i], on_signal, service);
    }
    for (TimerId id = 0; r >= 0 && id < TIMER_COUNT; id++) {
        Timer *timer = &service->timers[id];
        *timer = (Timer){service, actions[id]};
        r = sd_event_add_time(service->loop, &timer->source, CLOCK_BOOTTIME, UINT64_MAX, TIMER_ACCURACY_US,
                              on_timer, timer);
    }
    return r < 0 ? r : sd_event_set_watchdog(service->loop, true);
}

static int open_store(Service *service, Error *error) {
    AUTO_STRINGS Strings problems = {0};

    if (!service->store.folder)
        return 0;
    /* Any other failure comes up again, and is reported, when there is something to save. */
    for (int tries = 1; store_lock(&service->store, error) == -EBUSY; tries++) {
        if (tries == LOCK_TRIES)
            return -EBUSY;
        usleep(LOCK_PAUSE_US);
    }
    store_load(&service->store, service->auditor.knowledge, &service->auditor.state, &problems);
    report_problems(service, TROUBLE_STATE, &problems,
                    service->store.frozen ? "Auditing goes on from memory." : "");
    service->auditor.hooks_have_news = true;
    auditor_forget_announcements(&service->auditor);
    return 0;
}

static bool has_errands(const Service *service) {
    return job_is_running(&service->probe_job) || job_is_running(&service->hook_job) ||
           job_is_running(&service->boot_job);
}

static int run_once(Service *service, Error *error) {
    service->cost_is_due = !service->auditor.config.probes_enabled || service->options.root;
    int r = audit(service, error);
    if (r < 0)
        return r;

    errands_read_boot_files(service);
    errands_probe(service);
    while (r >= 0 && has_errands(service) && sd_event_get_state(service->loop) != SD_EVENT_FINISHED)
        r = sd_event_run(service->loop, UINT64_MAX);
    if (r < 0)
        return error_set(error, r, "the event loop failed: %s", strerror(-r));
    if (service->auditor.state.dirty || service->store.frozen)
        return error_set(error, EIO, "the audit ran, but %s could not be brought up to date",
                         service->store.folder);
    return 0;
}

static int run_for_good(Service *service, Error *error) {
    const Now now = now_read();
    Error problem;

    service->cost_is_due = true;
    service->suspended_s = now.boot_s - now.awake_s;
    service->watch = (Watch){on_device_event, on_clock_event, service};
    if (watch_start(&service->watch, service->loop, &problem) < 0)
        report_problems(service, TROUBLE_WATCH, &(Strings){(char *[]){problem.text}, 1},
                        "Changes are found by the timer only.");
    open_control_socket(service);

    /* Ready before the first audit, so that nothing in the boot ever waits for a disk sync of ours. */
    sd_notify(false, "READY=1");
    audit_and_go_on(service);
    errands_schedule_probe(service, false);

    const int r = sd_event_loop(service->loop);
    sd_notify(false, "STOPPING=1");
    return r < 0 ? error_set(error, r, "the event loop failed: %s", strerror(-r)) : 0;
}

static void service_clear(Service *service) {
    job_cancel(&service->probe_job);
    job_cancel(&service->hook_job);
    job_cancel(&service->boot_job);
    control_close(&service->control);
    watch_stop(&service->watch);
    FOREACH_ROW (timer, service->timers)
        sd_event_source_unref(timer->source);
    sd_event_unref(service->loop);
    store_clear(&service->store);
    auditor_clear(&service->auditor);
    knowledge_release(&service->knowledge);
}

int service_run(const ServiceOptions *options, Error *error) {
    CLEANUP(service_clear)
    Service service = {
        .options = *options,
        .store = STORE_INIT(options->state_folder),
        .sink = options->json ? SINK_JSON : sink_detect(),
    };

    int r = set_up_loop(&service);
    if (r < 0)
        return error_set(error, r, "cannot set up the event loop: %s", strerror(-r));
    load_flaw_files(&service);
    r = open_store(&service, error);
    if (r < 0)
        return r;
    load_config(&service, false);
    return options->once ? run_once(&service, error) : run_for_good(&service, error);
}
