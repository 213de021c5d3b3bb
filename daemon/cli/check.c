/* A Nagios plugin: one line with the state and performance data, then a line for each problem. */
#include <stdio.h>

#include "cli/cli.h"
#include "output/summary.h"

static const char *const state_names[HEALTH_COUNT] = {[HEALTH_OK] = "OK",
                                                      [HEALTH_WARNING] = "WARNING",
                                                      [HEALTH_CRITICAL] = "CRITICAL",
                                                      [HEALTH_UNKNOWN] = "UNKNOWN"};

/* Older NRPE carries 1 KB in all, and the performance data must survive. */
#define FIRST_LINE_LIMIT_BYTES 600

/* A '|' would start the performance data. */
static void print_text(const char *text) {
    for (; *text; text++)
        putchar(*text == '|' ? '/' : *text);
}

static int conclude(const Invocation *invocation, Health health, const char *summary, const Strings *problems,
                    const char *performance) {
    char line[FIRST_LINE_LIMIT_BYTES];

    if (invocation->options[OPTION_JSON]) {
        Json *document = json_new_document();
        json_put_string(document, "state", state_names[health]);
        json_put_string(document, "message", summary);
        json_put_strings(document, "problems", problems);
        print_json(document);
        return (int)health;
    }
    STRING_SET(line, summary);
    printf("%s: ", state_names[health]);
    print_text(line);
    printf("%s\n", performance);
    FOREACH (problem, problems)
        if (!strstr(line, *problem)) {
            print_text(*problem);
            putchar('\n');
        }
    return (int)health;
}

int check_cannot_tell(const Invocation *invocation, const char *reason) {
    return conclude(invocation, HEALTH_UNKNOWN, reason, &(Strings){0}, "");
}

static char *performance_data(const Report *report) {
    size_t tally[VERDICT_COUNT] = {0}, findings = 0, waived = 0;
    Text text = {0};

    FOREACH_REPORTED (flaw, report->assessment)
        tally[flaw->verdict]++;
    FOREACH (finding, &report->findings)
        *(finding->waived ? &waived : &findings) += 1;
    text_add(&text, " |");
    for (Verdict verdict = VERDICT_MITIGATED; verdict < VERDICT_COUNT; verdict++)
        text_add(&text, " %s=%zu;;;0", verdict_names[verdict], tally[verdict]);
    text_add(&text, " alerts=%zu;;;0 findings=%zu;;;0 waived=%zu;;;0", report->alerts->count, findings,
             waived);
    return text_take(&text);
}

int verb_check(const Invocation *invocation) {
    CLEANUP(report_clear) Report report = {0};
    CLEANUP(tasks_clear) Tasks tasks = {0};
    AUTO_STRINGS Strings problems = {0};
    AUTO_VIEW View view = {0};
    Error error;

    if (view_load(invocation, NEED_STATE | NEED_MACHINE, &view, &error) < 0)
        return check_cannot_tell(invocation, error.text);
    view_read_boot_files(&view, invocation->options[OPTION_ROOT]);
    view_report(&view, invocation, &report);

    const Health health = tasks_find(&report, DETAIL_ALL, &tasks);
    AUTO_FREE char *summary = summary_sentence(&report), *performance = performance_data(&report);
    FOREACH (task, &tasks)
        strings_add_owned(&problems, string_format("%s %s", task->problem, task->action));
    FOREACH (expiry, &report.expiry_notes)
        strings_add(&problems, *expiry);
    if (view.state_is_unsaved)
        strings_add(
            &problems,
            "The service cannot save its state, and works from memory; 'journalctl -u mitaudit' says why.");
    return conclude(invocation, health, summary, &problems, performance);
}
