/* A Nagios plugin: one line with the state and performance data, then a line for each problem. */
#include <stdio.h>
#include <sys/param.h>

#include "cli/cli.h"

typedef enum CheckState {
    CHECK_OK,
    CHECK_WARNING,
    CHECK_CRITICAL,
    CHECK_UNKNOWN = EXIT_CHECK_UNKNOWN,
} CheckState;

static const char *const state_names[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};

/* Older NRPE carries 1 KB in all, and the performance data must survive. */
#define SUMMARY_LIMIT_BYTES 600

typedef struct Outcome {
    CheckState state;
    Strings problems;
    const char *worst; /* the first of those that decided the state */
    Text performance;
} Outcome;

static void note(Outcome *outcome, CheckState state, char *owned) {
    strings_add_owned(&outcome->problems, owned);
    if (state > outcome->state)
        outcome->worst = owned;
    outcome->state = MAX(outcome->state, state);
}

/* A '|' would start the performance data. */
static void print_text(const char *text) {
    for (; *text; text++)
        putchar(*text == '|' ? '/' : *text);
}

static int conclude(const Invocation *invocation, Outcome *outcome, const char *summary) {
    char line[SUMMARY_LIMIT_BYTES];

    if (invocation->options[OPTION_JSON]) {
        Json *document = json_new_document();
        json_put_string(document, "state", state_names[outcome->state]);
        json_put_string(document, "message", summary);
        json_put_strings(document, "problems", &outcome->problems);
        print_json(document);
    } else {
        STRING_SET(line, summary);
        printf("%s: ", state_names[outcome->state]);
        print_text(line);
        printf("%s%s\n", outcome->performance.data ? " |" : "", text_string(&outcome->performance));
        for (size_t i = 0; i < outcome->problems.count; i++)
            if (!streq(outcome->problems.items[i], line)) {
                print_text(outcome->problems.items[i]);
                putchar('\n');
            }
    }
    strings_clear(&outcome->problems);
    text_clear(&outcome->performance);
    return (int)outcome->state;
}

int check_cannot_tell(const Invocation *invocation, const char *reason) {
    return conclude(invocation, &(Outcome){.state = CHECK_UNKNOWN}, reason);
}

static void note_findings(Outcome *outcome, const Report *report) {
    CLEANUP(finding_groups_clear) FindingGroups groups = {0};

    FOREACH (alert, report->alerts)
        if (alert->severity == SEVERITY_CRITICAL)
            note(outcome, CHECK_CRITICAL, string_format("Alert %s: %s", alert->id, or_empty(alert->message)));
    findings_group(&report->findings, &groups);
    FOREACH (group, &groups)
        if (!group->first->waived)
            note(
                outcome, group->first->severity == SEVERITY_CRITICAL ? CHECK_CRITICAL : CHECK_WARNING,
                string_format("%s: %s; %s.", group->names.data, group->first->problem, group->first->action));
    if (next_boot_is_weaker(&report->next_boot))
        note(outcome, CHECK_WARNING, next_boot_sentence(&report->next_boot));
}

static void note_silence(Outcome *outcome, const Invocation *invocation, const Snapshot *snapshot) {
    const Store store = store_of(invocation);
    const Now now = now_read();
    int64_t last_s = 0;

    if (!invocation->options[OPTION_ROOT] &&
        store_heartbeat_is_stale(&store, snapshot->host.boot_id, &now, &last_s))
        note(outcome, CHECK_WARNING,
             string_format("The service has stopped auditing; its last audit was %s.",
                           last_s != 0 ? time_format(last_s).text : "not recorded"));
}

/* Returns whether any status could be read. */
static bool add_performance(Outcome *outcome, const Report *report) {
    size_t tally[VERDICT_COUNT] = {0}, findings = 0, waived = 0;
    bool any_read = false;

    FOREACH_REPORTED (flaw, report->assessment) {
        tally[flaw->verdict]++;
        any_read |= flaw->readable;
    }
    FOREACH (finding, &report->findings)
        *(finding->waived ? &waived : &findings) += 1;
    for (Verdict verdict = VERDICT_MITIGATED; verdict < VERDICT_COUNT; verdict++)
        text_add(&outcome->performance, " %s=%zu;;;0", verdict_names[verdict], tally[verdict]);
    text_add(&outcome->performance, " alerts=%zu;;;0 findings=%zu;;;0 waived=%zu;;;0", report->alerts->count,
             findings, waived);
    return any_read;
}

int verb_check(const Invocation *invocation) {
    CLEANUP(report_clear) Report report = {0};
    AUTO_VIEW View view = {0};
    Outcome outcome = {0};
    Error error;

    if (view_load(invocation, NEED_STATE | NEED_MACHINE, &view, &error) < 0)
        return check_cannot_tell(invocation, error.text);
    view_read_boot_files(&view, invocation->options[OPTION_ROOT]);
    state_report(&view.state, &view.config, &view.baselines, &report);

    /* Without its configuration nothing can be judged; but damaged state must not hide what is certain. */
    FOREACH (problem, &view.problems)
        if (view.config.policy.may_lack_waivers)
            note(&outcome, CHECK_UNKNOWN, string_copy(*problem));
    if (!add_performance(&outcome, &report))
        note(&outcome, CHECK_UNKNOWN,
             string_copy("No status can be read from /sys/devices/system/cpu/vulnerabilities."));
    note_findings(&outcome, &report);
    FOREACH (problem, &view.problems)
        if (!view.config.policy.may_lack_waivers)
            note(&outcome, outcome.state == CHECK_CRITICAL ? CHECK_CRITICAL : CHECK_UNKNOWN,
                 string_copy(*problem));
    note_silence(&outcome, invocation, &report.assessment->snapshot);

    AUTO_FREE char *summary = outcome.state == CHECK_OK ? status_sentence(report.assessment, &report.findings)
                                                        : string_copy(outcome.worst);
    FOREACH (expiry, &report.expiry_notes)
        note(&outcome, CHECK_OK, string_copy(*expiry));
    if (view.state_is_unsaved)
        note(&outcome, CHECK_OK,
             string_copy("The service cannot save its state, and works from memory; 'journalctl -u mitaudit' "
                         "says why."));
    return conclude(invocation, &outcome, summary);
}
