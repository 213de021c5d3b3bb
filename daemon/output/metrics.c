/* The Prometheus text format, for node_exporter's textfile collector: no timestamps on samples, no
 * series twice, and no label that tells one machine from another. */
#include <math.h>

#include "build_config.h"
#include "output/report.h"

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct Family {
    Text *text;
    const char *name;
    Strings series;
} Family;

static void family_clear(Family *family) {
    strings_clear(&family->series);
}
#define AUTO_FAMILY CLEANUP(family_clear)

static Family begin(Text *text, const char *name, const char *help) {
    text_add(text, "# HELP mitaudit_%s %s\n# TYPE mitaudit_%s gauge\n", name, help, name);
    return (Family){text, name};
}

/* Labels come as name, value, name, value. A value must not be NULL. */
static void sample(Family *family, double value, const char *const *labels) {
    AUTO_TEXT Text series = {0};

    for (; labels && *labels; labels += 2) {
        text_add(&series, "%s%s=\"", series.length > 0 ? "," : "{", labels[0]);
        for (const char *at = labels[1]; *at; at++)
            text_add(&series, "%s%c", strchr("\\\"", *at) ? "\\" : "", *at);
        text_add(&series, "\"%s", labels[2] ? "" : "}");
    }
    if (isnan(value) || strings_contain(&family->series, text_string(&series)))
        return;
    strings_add(&family->series, text_string(&series));
    text_add(family->text, value == floor(value) ? "mitaudit_%s%s %.0f\n" : "mitaudit_%s%s %.4f\n",
             family->name, text_string(&series), value);
}

static void single(Text *text, const char *name, const char *help, double value, const char *const *labels) {
    AUTO_FAMILY Family family = begin(text, name, help);

    sample(&family, value, labels);
}

static void add_verdicts(Text *text, const Assessment *assessment) {
    AUTO_FAMILY Family family =
        begin(text, "vulnerability_info", "The verdict on each flaw that the kernel reports.");

    FOREACH_REPORTED (flaw, assessment)
        sample(&family, 1,
               LABELS("codename", flaw->name, "verdict", verdict_names[flaw->verdict], "technique",
                      flaw_technique(flaw)));
}

static void add_derived(Text *text, const Assessment *assessment) {
    AUTO_FAMILY Family family = begin(
        text, "derived_info", "mitaudit's own verdict on each flaw for which no kernel has a status file.");

    FOREACH (flaw, &assessment->flaws)
        if (flaw->origin == FLAW_DERIVED)
            sample(&family, 1, LABELS("codename", flaw->name, "verdict", verdict_names[flaw->verdict]));
}

static void add_alerts(Text *text, const Alerts *alerts) {
    AUTO_FAMILY Family counts = begin(
        text, "alerts_open", "Open alerts: critical if protection was lost, warning if a gap came to light.");

    for (Severity severity = SEVERITY_WARNING; severity < SEVERITY_COUNT; severity++) {
        double count = 0;
        FOREACH (alert, alerts)
            count += alert->severity == severity;
        sample(&counts, count, LABELS("severity", severity_names[severity]));
    }

    AUTO_FAMILY Family causes = begin(text, "alert_info", "The cause of each open alert.");
    FOREACH (alert, alerts) {
        AUTO_FREE char *update = update_name(alert->cause, alert->kernel, alert->cause_text);
        sample(&causes, 1,
               LABELS("severity", severity_names[alert->severity], "cause",
                      or_else(cause_names[alert->cause], "unknown"), "update", update));
    }
}

static void add_policy(Text *text, const Findings *findings) {
    AUTO_FAMILY Family counts = begin(text, "findings", "Policy findings without a waiver.");

    for (Severity severity = SEVERITY_WARNING; severity < SEVERITY_COUNT; severity++) {
        double count = 0;
        FOREACH (finding, findings)
            count += finding->severity == severity && !finding->waived;
        sample(&counts, count, LABELS("severity", severity_names[severity]));
    }

    AUTO_FAMILY Family each = begin(text, "finding_info", "Each policy finding and its remedy.");
    FOREACH (finding, findings)
        sample(&each, 1,
               LABELS("codename", finding->name, "kind", finding_kind_names[finding->kind], "severity",
                      severity_names[finding->severity], "remedy", remedy_names[finding->remedy], "waived",
                      finding->waived ? "true" : "false"));
}

static void add_next_boot(Text *text, const NextBoot *next) {
    const Cause *cause = next_boot_is_weaker(next) ? diff_main_cause(&next->diff) : NULL;
    AUTO_FREE char *update = cause ? update_name(cause->kind, next->entry->kernel, cause->text) : NULL;

    single(text, "next_boot_known", "Whether the next boot's protection can be told.",
           next_boot_is_known(next), NULL);
    single(text, "next_boot_weaker", "Whether the next boot will be less protected than this one.",
           next_boot_is_weaker(next),
           cause ? LABELS("cause", cause_names[cause->kind], "update", update) : NULL);
}

/* Gauges, since days leave the record as they age. */
static void add_observed(Text *text, const Observed *observed) {
    const Period total = observed_total(observed);

    if (observed->days.count == 0)
        return;
    single(text, "cost_observed_start_timestamp_seconds", "Since when this machine's own use is on record.",
           (double)total.start_s, NULL);
    single(text, "cost_observed_busy_seconds", "CPU time that it has used since then.", total.busy_s, NULL);
    single(text, "cost_observed_lost_seconds", "Of that, the estimated part that mitigations took.",
           total.lost_s.mid, NULL);
    single(text, "cost_observed_lost_low_seconds", "The low end of that estimate's range.", total.lost_s.low,
           NULL);
    single(text, "cost_observed_lost_high_seconds", "The high end of that estimate's range.",
           total.lost_s.high, NULL);
    single(text, "cost_observed_ratio", "The lost time over the used time.",
           total.busy_s > 0 ? total.lost_s.mid / total.busy_s : 0, NULL);
}

static void add_kernels(Text *text, const Report *report, const char *cpu) {
    const char *waiting = report_waiting_kernel(report);
    AUTO_FAMILY Family booted =
        begin(text, "kernel_update_info", "The latest kernel updates, and whether each weakened protection.");

    FOREACH (update, report->kernel_updates)
        sample(&booted, 1,
               LABELS("kernel", update->kernel, "cpu", cpu, "weakened",
                      update->flaws[KIND_WEAKENED].count > 0 ? "true" : "false"));
    if (!waiting[0])
        return;

    CLEANUP(kernel_update_clear) KernelUpdate next = kernel_update_from_diff(&report->next_boot.diff);
    single(text, "kernel_waiting_info",
           "The kernel that boots next, and whether it is predicted to weaken protection.", 1,
           LABELS("kernel", waiting, "cpu", cpu, "weakened",
                  next.flaws[KIND_WEAKENED].count > 0 ? "true" : "false"));
}

static void add_cost(Text *text, const Report *report) {
    static const char *const families[][2] = {
        {"cost_slowdown_ratio", "Estimated time with mitigations over time without, less one."},
        {"cost_slowdown_low_ratio", "The low end of the estimate's range."},
        {"cost_slowdown_high_ratio", "The high end of the estimate's range."},
    };
    const CostChange *change = report->cost_change;

    for (size_t i = 0; i < ELEMENTS(families); i++) {
        AUTO_FAMILY Family family = begin(text, families[i][0], families[i][1]);
        for (Workload workload = 0; workload < WORKLOAD_COUNT; workload++) {
            const Figure *cost = &report->estimate.workloads[workload];
            const double values[] = {cost->slowdown.mid, cost->slowdown.low, cost->slowdown.high};
            sample(&family, values[i],
                   LABELS("workload", workload_names[workload], "evidence", evidence_names[cost->evidence]));
        }
    }
    AUTO_FAMILY Family missing =
        begin(text, "cost_not_included",
              "Active mechanisms that cannot be priced, which make the estimate a lower bound.");
    FOREACH (name, &report->estimate.not_included)
        sample(&missing, 1, LABELS("mechanism", *name));
    if (change->time_s == 0)
        return;
    single(text, "cost_change_ratio", "By how much the latest update moved a probe's measured time.",
           change->ratio, LABELS("probe", change->probe, "update", change->cause));
    single(text, "cost_change_timestamp_seconds", "When that was found.", (double)change->time_s, NULL);
}

char *report_to_metrics(const Report *report) {
    const Snapshot *snapshot = &report->assessment->snapshot;
    AUTO_FREE char *cpu = cpu_short_name(&snapshot->cpu);
    const ShortText microcode = microcode_format(snapshot->cpu.microcode);
    Text text = {0};

    single(&text, "info", "The version of mitaudit, and what it audits.", 1,
           LABELS("version", MITAUDIT_VERSION, "kernel", snapshot->host.kernel, "cpu", cpu, "microcode",
                  microcode.text));
    add_verdicts(&text, report->assessment);
    add_derived(&text, report->assessment);
    add_alerts(&text, report->alerts);
    add_policy(&text, &report->findings);
    add_next_boot(&text, &report->next_boot);
    add_kernels(&text, report, cpu);
    add_cost(&text, report);
    add_observed(&text, report->observed);
    single(&text, "last_audit_timestamp_seconds", "When these figures were read from the kernel.",
           (double)snapshot->time_s, NULL);
    return text_take(&text);
}
