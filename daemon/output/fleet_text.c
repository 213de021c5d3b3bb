#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "output/cost_sentences.h"
#include "output/fleet.h"
#include "output/sentences.h"
#include "output/terminal.h"

#define NAMES_SHOWN 8

const char *const exposure_names[EXPOSURE_COUNT] = {
    [EXPOSURE_OPEN] = "vulnerable",
    [EXPOSURE_PARTLY_OPEN] = "partial",
    [EXPOSURE_LIKELY_UNREPORTED] = "likely_unreported",
    [EXPOSURE_UNREPORTED] = "unreported",
    [EXPOSURE_UNKNOWN] = "unknown",
    [EXPOSURE_SAFE] = "safe",
};

char *host_names(const HostList *hosts, size_t limit) {
    Text text = {0};

    for (size_t i = 0; i < hosts->count && i < limit; i++)
        text_add(&text, "%s%s", i > 0 ? ", " : "", hosts->items[i]->name);
    if (hosts->count > limit)
        text_add(&text, " and %zu more", hosts->count - limit);
    return text_take(&text);
}

char *cost_row_figure(const CostRow *cost) {
    if (isnan(cost->slowdown.mid))
        return string_copy("unknown");
    if (cost->slowdown.high == 0)
        return string_copy("0% (none running)");
    return string_format("%s", figure_format(cost->slowdown, cost->is_lower_bound).text);
}

char *host_open_flaws(const FleetHost *host) {
    Text text = {0};

    FOREACH (finding, &host->findings)
        if (!finding->waived) {
            text_separate(&text, " ");
            text_add(&text, "%s", finding->name);
        }
    return text_take(&text);
}

const char *host_state(const FleetHost *host) {
    return host_severity(host) >= SEVERITY_WARNING ? severity_names[host_severity(host)] : "ok";
}

static void print_rows(const char *title, const Rows *rows, const char *joint) {
    Table table = {"rll"};

    if (rows->count > 0)
        print_heading("%s", title);
    FOREACH (row, rows) {
        AUTO_FREE char *flaws = strings_join(&row->flaws, ", "),
                       *names = host_names(&row->hosts, NAMES_SHOWN);
        table_add(&table, severity_colour(row->severity), "%zu host%s", row->hosts.count,
                  plural(row->hosts.count));
        table_add(&table, severity_colour(row->severity), "%s", severity_names[row->severity]);
        table_add(&table, COLOUR_NONE, "%s%s%s%s%s%s", row->subject, is_empty(row->detail) ? "" : " (",
                  or_empty(row->detail), is_empty(row->detail) ? "" : ")", flaws[0] ? joint : "", flaws);
        table_add(&table, COLOUR_NONE, "%s", "");
        table_add(&table, COLOUR_NONE, "%s", "");
        table_add(&table, COLOUR_DIM, "%s", names);
    }
    table_flush(&table);
}

static void print_costs(const Answers *answers) {
    Table table = {"lrlll"};

    print_heading("Cost for desktop work");
    table_add_header(&table, "cpu|hosts|slowdown|evidence| ");
    FOREACH (cost, &answers->costs) {
        AUTO_FREE char *figure = cost_row_figure(cost),
                       *bar =
                           bar_format(cost->slowdown.mid / fmax(answers->costs.items[0].slowdown.mid, 0.1));
        table_add(&table, COLOUR_NONE, "%s", cost->cpu);
        table_add(&table, COLOUR_NONE, "%zu", cost->host_count);
        table_add(&table, COLOUR_NONE, "%s", figure);
        table_add(&table, COLOUR_NONE, "%s", evidence_names[cost->evidence]);
        table_add(&table, COLOUR_NONE, "%s", bar);
    }
    table_flush(&table);
}

static void print_groups(const Fleet *fleet) {
    Table table = {"lllrl"};

    print_heading("Groups");
    table_add_header(&table, "cpu|kernel|microcode|hosts|vulnerable");
    FOREACH (each, &fleet->groups) {
        const Group *group = *each;
        AUTO_STRINGS Strings open = {0};
        FOREACH_REPORTED(vulnerability, &group->assessment)
        if (vulnerability->verdict == VERDICT_VULNERABLE)
            strings_add(&open, vulnerability->name);

        AUTO_FREE char *names = strings_join(&open, ", ");
        table_add(&table, COLOUR_NONE, "%s", group->cpu);
        table_add(&table, COLOUR_NONE, "%s", group->assessment.snapshot.host.kernel);
        table_add(&table, COLOUR_NONE, "%s", microcode_format(group->assessment.snapshot.cpu.microcode).text);
        table_add(&table, COLOUR_NONE, "%zu", group->hosts.count);
        table_add(&table, COLOUR_NONE, "%s", names);
    }
    table_flush(&table);
}

void fleet_print(const Fleet *fleet, const Answers *answers) {
    printf("%zu host%s in %zu group%s: %zu critical, %zu with warnings, %zu ok; %zu silent.\n",
           fleet->hosts.count, plural(fleet->hosts.count), fleet->groups.count, plural(fleet->groups.count),
           answers->tally[SEVERITY_CRITICAL], answers->tally[SEVERITY_WARNING],
           answers->tally[SEVERITY_NONE] + answers->tally[SEVERITY_NOTICE], answers->silent.count);
    print_rows("Open alerts, by the update that raised them", &answers->alerts, ": ");
    print_rows("Weaker after the next boot", &answers->next_boot, "");
    print_rows("To do", &answers->todo, ": ");
    print_rows("Weaker than others with the same CPU", &answers->weaker, " in ");
    if (answers->silent.count > 0) {
        AUTO_FREE char *names = host_names(&answers->silent, NAMES_SHOWN);
        print_heading("Silent for more than %s", duration_format(answers->silent_after_s).text);
        printf("  %zu host%s, the longest since %s: %s\n", answers->silent.count,
               plural(answers->silent.count),
               date_format(answers->silent.items[0]->time_us / USEC_PER_S).text, names);
    }
    print_costs(answers);
    print_groups(fleet);
}

void fleet_print_flaw(const Fleet *fleet, const char *flaw, const char *query) {
    static const char *const titles[EXPOSURE_COUNT] = {
        [EXPOSURE_OPEN] = "Vulnerable",
        [EXPOSURE_PARTLY_OPEN] = "Partly open",
        [EXPOSURE_LIKELY_UNREPORTED] = "Kernel too old to say, and the CPU is likely affected",
        [EXPOSURE_UNREPORTED] = "Kernel too old to say",
        [EXPOSURE_UNKNOWN] = "Unknown",
        [EXPOSURE_SAFE] = "Protected or not affected",
    };

    const PartInfo *part = streq(flaw, query) ? NULL : knowledge_find(fleet->knowledge, query).part;
    printf("%s%s%s on %zu host%s\n", part ? part->heading.name : "", part ? " in " : "", flaw,
           fleet->hosts.count, plural(fleet->hosts.count));
    for (Exposure exposure = 0; exposure < EXPOSURE_COUNT; exposure++) {
        Table table = {"llll"};
        size_t count = 0;

        FOREACH (group, &fleet->groups) {
            if (group_exposure(*group, query) != exposure)
                continue;
            const AssessedFlaw *vulnerability = assessment_reported(&(*group)->assessment, flaw);
            count += (*group)->hosts.count;
            for (size_t i = 0; exposure != EXPOSURE_SAFE && i < (*group)->hosts.count; i++) {
                table_add(&table, COLOUR_NONE, "%s", (*group)->hosts.items[i]->name);
                table_add(&table, COLOUR_NONE, "%s", (*group)->cpu);
                table_add(&table, COLOUR_NONE, "%s", (*group)->assessment.snapshot.host.kernel);
                table_add(&table, COLOUR_NONE, "%s", vulnerability ? or_empty(vulnerability->line) : "");
            }
        }
        if (count > 0)
            print_heading("%s: %zu", titles[exposure], count);
        table_flush(&table);
    }
}
