/* The order here is the promise that no alert is lost: it is saved as owed together with the snapshot
 * that raised it, then delivered, and only then struck off. */
#include <malloc.h>
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "base/file.h"
#include "service/metrics_file.h"
#include "service/service_private.h"

void ledger_trouble(Service *service, Trouble trouble, const char *message) {
    static const char *const topics[TROUBLE_COUNT] = {
        [TROUBLE_CONFIG] = "config",   [TROUBLE_BASELINES] = "baselines", [TROUBLE_STATE] = "state",
        [TROUBLE_DISK] = "disk",       [TROUBLE_AUDIT] = "audit",         [TROUBLE_JOURNAL] = "journal",
        [TROUBLE_METRICS] = "metrics", [TROUBLE_PROBE] = "probe",         [TROUBLE_HOOK] = "hook",
        [TROUBLE_BOOT] = "boot",       [TROUBLE_WATCH] = "watch",         [TROUBLE_FLAWS] = "flaws",
    };
    /* One full disk fails this file now and that one later. */
    const uint64_t digest = !message ? 0 : trouble == TROUBLE_DISK ? 1 : string_hash(message);

    if (digest == service->troubles[trouble])
        return;
    service->troubles[trouble] = digest;
    if (!message)
        return;

    AUTO_FREE char *clean = string_copy_clean(message);
    AUTO_STRINGS Entry entry = entry_new(
        EVENT_TROUBLE, trouble == TROUBLE_PROBE || trouble == TROUBLE_WATCH ? LOG_WARNING : LOG_ERR, clean);
    entry_add(&entry, "TOPIC", topics[trouble]);
    if (entry_send(&entry, service->sink) < 0)
        fprintf(stderr, "%s\n", clean);
}

static int save(Service *service, Error *error) {
    State *state = &service->auditor.state;

    if (!service->store.folder || service->store.frozen)
        state->dirty = false;
    return state->dirty ? store_save(&service->store, state, error) : 0;
}

static void deliver_owed(Service *service) {
    State *state = &service->auditor.state;
    int r = 0;

    while (state->owed.count > 0 && (r = entry_send(state->owed.items, service->sink)) >= 0) {
        strings_clear(state->owed.items);
        LIST_REMOVE(&state->owed, 0);
        state->dirty = true;
    }

    AUTO_FREE char *message =
        r < 0 ? string_format("Cannot log: %s. The entries are kept, and sent when that works again.",
                              strerror(-r))
              : NULL;
    ledger_trouble(service, TROUBLE_JOURNAL, message);
}

static int write_metrics(Service *service, const Report *report, Error *error) {
    const char *directory = service->auditor.config.metrics_directory;
    const bool is_linked = !is_empty(getenv(HELPER_SOCKETS_VARIABLE)) && service->store.folder;

    if (!directory)
        return 0;

    AUTO_FREE char *path = path_join(is_linked ? service->store.folder : directory, METRICS_FILE),
                   *text = report_to_metrics(report);
    const int r = file_replace(path, text, WRITE_VOLATILE, error);
    if (is_linked)
        return r;

    AUTO_FREE char *message = r < 0 ? string_format("Cannot write the metrics: %s.", error->text) : NULL;
    ledger_trouble(service, TROUBLE_METRICS, message);
    return 0;
}

/* The heartbeat bears the time of the audit, not of this call: a probe round is no sign of auditing. */
static int write_heartbeat(Service *service, Error *error) {
    if (service->store.lock_fd < 0 || service->audited.real_s == 0)
        return 0;
    return store_write_heartbeat(&service->store, service->auditor.state.assessment.snapshot.host.boot_id,
                                 &service->audited, service->auditor.config.audit_interval_s, error);
}

static void commit(Service *service) {
    CLEANUP(report_clear) Report report;
    Error error, later;

    state_report(&service->auditor.state, &service->auditor.config, &service->auditor.baselines, &report);
    auditor_announce(&service->auditor, &report, service->cost_is_due);

    /* A full disk must not silence an alert, so it goes out whether or not it could be saved. */
    int r = save(service, &error);
    deliver_owed(service);
    if (r >= 0)
        r = save(service, &error);
    if (write_metrics(service, &report, &later) < 0 || write_heartbeat(service, &later) < 0) {
        error = r < 0 ? error : later;
        r = -EIO;
    }

    AUTO_FREE char *message =
        r < 0 ? string_format("Cannot save: %s. Auditing goes on from memory.", error.text) : NULL;
    AUTO_FREE char *sentence = status_sentence(report.assessment, &report.findings);
    ledger_trouble(service, TROUBLE_DISK, message);
    sd_notifyf(false, "STATUS=%s", sentence);
}

void ledger_commit(Service *service) {
    if (!service->auditor.state.has_snapshot)
        return;
    commit(service);
    if (service->auditor.hooks_have_news)
        errands_run_hooks(service);
    /* The next audit is minutes away, so the JSON trees' memory goes back to the system. */
    malloc_trim(0);
}
