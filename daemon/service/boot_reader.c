#include "service/boot_reader.h"

/* A path unit reports most changes to boot files at once; this catches the rest. */
#define AUDITS_PER_READING 12

static void on_answer(void *userdata, Json *answer, const char *failure) {
    Ledger *ledger = userdata;
    CLEANUP(boot_entry_clear) BootEntry entry = {0};
    Error error;

    if (answer && boot_entry_from_json(answer, &entry, &error) < 0)
        failure = error.text;

    AUTO_FREE char *message = failure ? string_format("Cannot look at the next boot: %s.", failure) : NULL;
    ledger_trouble(ledger, TROUBLE_BOOT, message);
    const bool was_awaited = TAKE(ledger->auditor.state.run.awaits_boot_files);
    if ((!failure && state_take_boot_entry(&ledger->auditor.state, &entry)) || was_awaited)
        ledger_commit(ledger);
    ledger->auditor.state.run.is_learning_boot_files &= failure != NULL;
}

void boot_reader_start(BootReader *reader) {
    /* Whatever the running helper has read may be out of date already. */
    job_cancel(&reader->job);
    reader->audits_since_reading = 0;
    reader->is_due = false;
    helper_start(HELPER_BOOT, reader->access, NULL, &reader->job, reader->loop, on_answer, reader->ledger);
}

void boot_reader_count_audit(BootReader *reader) {
    const bool has_path_unit = reader->access->sockets && !reader->access->root;
    const bool is_due = !has_path_unit || !reader->ledger->auditor.state.has_boot_entry ||
                        ++reader->audits_since_reading >= AUDITS_PER_READING;

    if (reader->is_due || (is_due && !job_is_running(&reader->job)))
        boot_reader_start(reader);
}

static void on_timer(void *userdata) {
    boot_reader_start(userdata);
}

int boot_reader_init(BootReader *reader, Ledger *ledger, const HelperAccess *access, sd_event *loop) {
    /* The files may have changed while no service ran. */
    *reader = (BootReader){ledger, access, loop, .is_due = true};
    return timer_init(&reader->timer, loop, on_timer, reader);
}

void boot_reader_clear(BootReader *reader) {
    job_cancel(&reader->job);
    timer_clear(&reader->timer);
}
