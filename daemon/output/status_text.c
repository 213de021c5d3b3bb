/* `status`, `diff` and `next-boot` for people. */
#include <stdio.h>

#include "base/clock.h"
#include "output/microcode.h"
#include "output/report.h"
#include "output/terminal.h"

static void print_machine(const Report *report) {
    const Cpu *cpu = &report->assessment->snapshot.cpu;
    AUTO_FREE char *sentence = status_sentence(report->assessment, &report->findings);
    AUTO_TEXT Text facts = {0};

    print_coloured(COLOUR_BOLD, sentence);
    text_add(&facts, "%s", signature_format(&cpu->signature).text);
    if (cpu->microcode >= 0)
        text_add(&facts, ", microcode %s", microcode_format(cpu->microcode).text);
    if (cpu->smt != TRISTATE_UNKNOWN) {
        text_separate(&facts, ", ");
        text_add(&facts, "SMT %s", cpu->smt == TRISTATE_YES ? "on" : "off");
    }
    if (cpu->hypervisor)
        text_add(&facts, ", in a virtual machine");
    printf("\n%s%s\n", facts.data, facts.length > 0 ? "\n" : "");
}

static void print_vulnerabilities(const Assessment *assessment) {
    static const Verdict worst_first[] = {VERDICT_VULNERABLE, VERDICT_PARTIAL, VERDICT_UNKNOWN,
                                          VERDICT_MITIGATED, VERDICT_NOT_AFFECTED};
    Table table = TABLE({"flaw"}, {"verdict"}, {"line"});

    FOREACH_ROW (verdict, worst_first)
        FOREACH_REPORTED (flaw, assessment) {
            if (flaw->verdict != *verdict)
                continue;
            table_add(&table, COLOUR_NONE, "%s", flaw->name);
            table_add(&table, verdict_colour(*verdict), "%s", verdict_names[*verdict]);
            table_add(&table, COLOUR_NONE, "%s",
                      *verdict == VERDICT_NOT_AFFECTED ? "" : or_else(flaw->line, or_empty(flaw->problem)));
        }
    table_flush(&table);
}

static void print_derived(const Assessment *assessment) {
    Table table = TABLE({"flaw"}, {"verdict"}, {"basis"});

    FOREACH (flaw, &assessment->flaws) {
        /* In a guest every one of them would only say that it is a guest. */
        if (!flaw_is_derived_here(flaw) || cpu_is_guest(&assessment->snapshot.cpu) ||
            !assessment->snapshot.cpu.signature.vendor[0])
            continue;
        table_add(&table, COLOUR_NONE, "%s", flaw->name);
        table_add(&table, verdict_colour(flaw->verdict), "%s", verdict_names[flaw->verdict]);
        table_add(&table, COLOUR_NONE, "%s%s", flaw->basis,
                  flaw->info->needs_privilege ? " (needs root or physical access)" : "");
    }
    if (table.cells.count > 0)
        print_heading("Flaws without a kernel file");
    table_flush(&table);
}

void parameters_print(const Assessment *assessment) {
    Table table = TABLE({"parameter"}, {"effect"}, {"reason"});

    if (assessment->effects.count > 0)
        print_heading("Boot parameters");
    FOREACH (each, &assessment->effects) {
        table_add(&table, COLOUR_NONE, "%s", parameter_format(each->parameter).text);
        table_add(&table, each->effect == EFFECT_IGNORED ? COLOUR_YELLOW : COLOUR_NONE, "%s",
                  effect_names[each->effect]);
        table_add(&table, COLOUR_NONE, "%s", each->reason);
    }
    table_flush(&table);
}

static void print_alerts(const Alerts *alerts) {
    Table table = TABLE({"id"}, {"severity"}, {"date"}, {"message"});

    if (alerts->count > 0)
        print_heading("Open alerts");
    FOREACH (alert, alerts) {
        table_add(&table, COLOUR_NONE, "%s", alert->id);
        table_add(&table, severity_colour(alert->severity), "%s", severity_names[alert->severity]);
        table_add(&table, COLOUR_NONE, "%s", date_format(alert->time_s).text);
        table_add(&table, COLOUR_NONE, "%s", or_empty(alert->message));
    }
    table_flush(&table);
}

static void print_findings(const Report *report) {
    CLEANUP(finding_groups_clear) FindingGroups groups = {0};
    Table table = TABLE({"severity"}, {"text"});

    findings_group(&report->findings, &groups);
    if (groups.count + report->expiry_notes.count > 0)
        print_heading("Findings");
    FOREACH (group, &groups) {
        const Finding *finding = group->first;
        table_add(&table, finding->waived ? COLOUR_DIM : severity_colour(finding->severity), "%s",
                  finding->waived ? "waived" : severity_names[finding->severity]);
        table_add(&table, COLOUR_NONE, "%s: %s", group->names.data, finding->problem);
        table_add(&table, COLOUR_NONE, "%s", "");
        table_add(&table, COLOUR_NONE, "remedy: %s", finding->action);
    }
    FOREACH (note, &report->expiry_notes) {
        table_add(&table, COLOUR_NONE, "notice");
        table_add(&table, COLOUR_NONE, "%s", *note);
    }
    table_flush(&table);
}

void report_print(const Report *report) {
    AUTO_FREE char *cost = cost_sentence(&report->estimate, report->observed),
                   *next = next_boot_sentence(&report->next_boot);

    print_machine(report);
    print_vulnerabilities(report->assessment);
    print_derived(report->assessment);
    parameters_print(report->assessment);
    print_alerts(report->alerts);
    print_findings(report);
    microcode_note_print(&report->microcode);
    if (diff_severity(&report->next_boot.diff) != SEVERITY_NONE ||
        report->next_boot.predicted.doubts.count > 0)
        printf("\n%s\n", next);
    printf("\n%s\n", cost);
}

void diff_print(const Diff *diff) {
    Table table = TABLE({"flaw"}, {"kind"}, {"line"});

    if (diff->changes.count > 0)
        putchar('\n');
    FOREACH (change, &diff->changes) {
        table_add(&table, COLOUR_NONE, "%s", change->name);
        table_add(&table,
                  change->kind == KIND_STRENGTHENED ? COLOUR_GREEN : severity_colour(change_severity(change)),
                  "%s%s", kind_names[change->kind], change->approved ? " (waived)" : "");
        table_add(&table, COLOUR_NONE, "- %s", or_else(change->before.text, "(absent)"));
        table_add(&table, COLOUR_NONE, "%s", "");
        table_add(&table, COLOUR_NONE, "%s", "");
        table_add(&table, COLOUR_NONE, "+ %s", or_else(change->after.text, "(absent)"));
    }
    table_flush(&table);
}
