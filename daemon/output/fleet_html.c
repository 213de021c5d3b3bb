/* One page that needs nothing else. It is complete without scripts, which only add the search. */
#include <math.h>

#include "base/clock.h"
#include "fleet_page.h"
#include "output/fleet.h"
#include "output/sentences.h"

#define NAMES_SHOWN 6
#define GRID_LIMIT_GROUPS 300

typedef struct Symbol {
    const char *sign;
    const char *class;
    const char *meaning;
} Symbol;

enum {
    SYMBOL_LIKELY = VERDICT_COUNT,
    SYMBOL_UNREPORTED
};

static const Symbol symbols[] = {
    [VERDICT_NOT_AFFECTED] = {"·", "na", "not affected"},
    [VERDICT_MITIGATED] = {"✓", "ok", "mitigated"},
    [VERDICT_PARTIAL] = {"◐", "warning", "partly open"},
    [VERDICT_VULNERABLE] = {"✕", "critical", "vulnerable"},
    [VERDICT_UNKNOWN] = {"?", "na", "unknown"},
    [SYMBOL_LIKELY] = {"!", "warning", "kernel too old to say, likely affected"},
    [SYMBOL_UNREPORTED] = {"–", "na", "not reported"},
};

/* The only way in which text from a host enters the page. */
static void add_escaped(Text *page, const char *before, const char *text, const char *after) {
    text_add(page, "%s", before);
    for (text = or_empty(text); *text; text++)
        if (strchr("<>&\"'", *text))
            text_add(page, "&#%d;", *text);
        else
            text_append(page, text, 1);
    text_add(page, "%s", after);
}

static void add_cell(Text *page, const char *text) {
    add_escaped(page, "<td>", text, "</td>");
}

static void add_badge(Text *page, const char *state) {
    text_add(page, "<td><span class=\"badge %s\">%s</span></td>", state, state);
}

/* Titles are separated by '|', and a leading '#' marks a column of numbers. */
static void begin_table(Text *page, const char *attributes, const char *titles) {
    AUTO_FREE char *copy = string_copy(titles);

    text_add(page, "<div class=\"scroll\"><table%s><thead><tr>", attributes);
    FOREACH_WORD (title, copy, "|")
        text_add(page, "<th%s>%s</th>", title[0] == '#' ? " class=\"n\"" : "", title + (title[0] == '#'));
    text_add(page, "</tr></thead><tbody>\n");
}

static void end_table(Text *page) {
    text_add(page, "</tbody></table></div>\n");
}

static void add_summary(Text *page, const Fleet *fleet, const Answers *answers) {
    const struct {
        const char *class;
        size_t count;
        const char *label;
    } tiles[] = {
        {"", fleet->hosts.count, "hosts"},
        {"critical", answers->tally[SEVERITY_CRITICAL], "critical"},
        {"warning", answers->tally[SEVERITY_WARNING], "with warnings"},
        {"ok", answers->tally[SEVERITY_NONE] + answers->tally[SEVERITY_NOTICE], "meet the policy"},
        {"", answers->silent.count, "silent"},
    };

    text_add(page,
             "<h1>CPU protection across the fleet</h1>\n<p class=\"quiet\">Made by mitaudit on %s. A host is "
             "silent after %s without a report.",
             date_format(answers->now_s).text, duration_format(answers->silent_after_s).text);
    if (fleet->skipped.count > 0)
        text_add(page, " <strong>%zu file%s could not be read.</strong>", fleet->skipped.count,
                 plural(fleet->skipped.count));
    text_add(page, "</p>\n<div class=\"tiles\">");
    FOREACH_ROW (tile, tiles)
        text_add(page, "<div class=\"tile %s\"><b>%zu</b>%s</div>", tile->count > 0 ? tile->class : "",
                 tile->count, tile->label);
    text_add(page, "</div>\n");
}

static void add_hosts_cells(Text *page, const HostList *hosts) {
    AUTO_FREE char *names = host_names(hosts, NAMES_SHOWN);

    text_add(page, "<td class=\"n\">%zu</td>", hosts->count);
    add_escaped(page, "<td class=\"quiet which\">", names, "</td></tr>\n");
}

/* A section without a text for being empty is left out when it is. */
static void add_rows(Text *page, const char *title, const char *columns, const Rows *rows,
                     const char *if_empty) {
    if (rows->count == 0) {
        if (if_empty)
            text_add(page, "<h2>%s</h2>\n<p>%s</p>\n", title, if_empty);
        return;
    }
    text_add(page, "<h2>%s</h2>\n", title);
    begin_table(page, "", columns);
    FOREACH (row, rows) {
        AUTO_FREE char *flaws = strings_join(&row->flaws, ", ");
        text_add(page, "<tr>");
        add_badge(page, severity_names[row->severity]);
        add_escaped(page, "<td class=\"lead\">", row->subject, "");
        add_escaped(page, "<div class=\"quiet\">", row->detail, "</div></td>");
        if (strstr(columns, "Flaws"))
            add_cell(page, flaws);
        add_hosts_cells(page, &row->hosts);
    }
    end_table(page);
}

static void add_waivers(Text *page, const Rows *waivers) {
    text_add(page, "<h2>Waivers</h2>\n");
    if (waivers->count == 0) {
        text_add(page, "<p>No host has a waiver.</p>\n");
        return;
    }
    begin_table(page, "", "For|Reason|Until|#Hosts|Which");
    FOREACH (row, waivers) {
        text_add(page, "<tr>");
        add_cell(page, row->subject);
        add_cell(page, row->detail);
        add_cell(page, or_else(row->note, "no end"));
        add_hosts_cells(page, &row->hosts);
    }
    end_table(page);
}

static const Symbol *symbol_for(const Group *group, const char *flaw) {
    const AssessedFlaw *vulnerability = assessment_reported(&group->assessment, flaw);

    if (vulnerability)
        return &symbols[vulnerability->verdict];
    return &symbols[group_exposure(group, flaw) == EXPOSURE_LIKELY_UNREPORTED ? SYMBOL_LIKELY
                                                                              : SYMBOL_UNREPORTED];
}

static void add_grid(Text *page, const Fleet *fleet) {
    AUTO_STRINGS Strings flaws = {0};

    fleet_flaws(fleet, &flaws);
    text_add(page, "<h2>Protection by group</h2>\n<p class=\"legend\">");
    FOREACH_ROW (symbol, symbols)
        text_add(page, "<span><i class=\"%s\">%s</i> %s</span> ", symbol->class, symbol->sign,
                 symbol->meaning);
    text_add(
        page,
        "</p>\n<div class=\"scroll\"><table "
        "class=\"grid\"><thead><tr><th>CPU</th><th>Kernel</th><th>Microcode</th><th class=\"n\">Hosts</th>");
    FOREACH (flaw, &flaws)
        add_escaped(page, "<th class=\"flaw\"><span>", *flaw, "</span></th>");
    text_add(page, "</tr></thead><tbody>\n");
    for (size_t i = 0; i < fleet->groups.count && i < GRID_LIMIT_GROUPS; i++) {
        const Group *group = fleet->groups.items[i];
        text_add(page, "<tr>");
        add_cell(page, group->cpu);
        add_cell(page, group->assessment.snapshot.host.kernel);
        add_cell(page, microcode_format(group->assessment.snapshot.cpu.microcode).text);
        text_add(page, "<td class=\"n\">%zu</td>", group->hosts.count);
        FOREACH (flaw, &flaws) {
            const Symbol *symbol = symbol_for(group, *flaw);
            text_add(page, "<td class=\"mark %s\" title=\"%s\">%s</td>", symbol->class, symbol->meaning,
                     symbol->sign);
        }
        text_add(page, "</tr>\n");
    }
    end_table(page);
    if (fleet->groups.count > GRID_LIMIT_GROUPS)
        text_add(page,
                 "<p>%zu more groups are not shown here; <code>--csv</code> has every host's verdicts.</p>\n",
                 fleet->groups.count - GRID_LIMIT_GROUPS);
}

static void add_costs(Text *page, const Answers *answers) {
    double scale = 0.1;

    FOREACH (cost, &answers->costs)
        scale = fmax(scale, cost->slowdown.high);
    text_add(page, "<h2>Cost for desktop work</h2>\n<p class=\"quiet\">Time with mitigations over time "
                   "without. The bar is the estimate and the line its "
                   "plausible range. Published: this CPU was measured. Calibrated: a model with prices from "
                   "the hosts. Modelled: a model alone.</p>\n");
    begin_table(page, "", "CPU|#Hosts|Slowdown| |Evidence");
    FOREACH (cost, &answers->costs) {
        const Range range = {fmax(cost->slowdown.low, 0) / scale * 100,
                             fmax(cost->slowdown.mid, 0) / scale * 100,
                             fmax(cost->slowdown.high, 0) / scale * 100};
        AUTO_FREE char *figure = cost_row_figure(cost);
        add_escaped(page, "<tr><td>", cost->cpu, "</td>");
        text_add(page, "<td class=\"n\">%zu</td><td class=\"whole\">%s</td><td class=\"chart\"><div>",
                 cost->host_count, figure);
        if (range.high > 0)
            text_add(page, "<b style=\"width:%.1f%%\"></b><i style=\"left:%.1f%%;width:%.1f%%\"></i>",
                     range.mid, range.low, range.high - range.low);
        text_add(page, "</div></td><td>%s</td></tr>\n", evidence_names[cost->evidence]);
    }
    end_table(page);
}

static void add_host(Text *page, const FleetHost *host, const Answers *answers) {
    AUTO_FREE char *flaws = host_open_flaws(host);

    add_escaped(page, "<tr><td>", host->name, "</td>");
    add_badge(page, host_state(host));
    add_cell(page, host->group->cpu);
    add_cell(page, host->group->assessment.snapshot.host.kernel);
    add_cell(page, flaws);
    text_add(page, "<td class=\"whole\">%s%s</td></tr>\n", date_format(host->time_us / USEC_PER_S).text,
             host_is_silent(host, answers) ? " <b>silent</b>" : "");
}

static void add_hosts(Text *page, const Fleet *fleet, const Answers *answers) {
    text_add(page, "<h2>Hosts</h2>\n<p id=\"finder\" hidden><input id=\"search\" type=\"search\" "
                   "aria-label=\"Search hosts\" "
                   "placeholder=\"Search by name, state, CPU, kernel or flaw\"> <span id=\"count\" "
                   "role=\"status\"></span> "
                   "<button id=\"all\" hidden>Show all</button></p>\n");
    begin_table(page, " id=\"hosts\"", "Host|State|CPU|Kernel|Findings|Last report");
    for (int severity = SEVERITY_CRITICAL; severity >= SEVERITY_NONE; severity--)
        FOREACH (host, &fleet->hosts)
            if ((int)host_severity(*host) == severity)
                add_host(page, *host, answers);
    end_table(page);
}

char *fleet_to_html(const Fleet *fleet, const Answers *answers) {
    const char *body = strstr(fleet_page, "<!-- body -->");
    Text page = {0};

    text_append(&page, fleet_page, (size_t)(body - fleet_page));
    add_summary(&page, fleet, answers);
    add_rows(&page, "Open alerts", "Severity|Update that raised it|Flaws|#Hosts|Which", &answers->alerts,
             "No host has an open alert.");
    add_rows(&page, "Weaker after the next boot", "Severity|Cause|#Hosts|Which", &answers->next_boot, NULL);
    add_rows(&page, "To do", "Severity|Action|Flaws|#Hosts|Which", &answers->todo,
             "Nothing: every host meets the policy.");
    add_rows(&page, "Weaker than others with the same CPU", "Severity|CPU and kernel|Flaws|#Hosts|Which",
             &answers->weaker, NULL);
    add_grid(&page, fleet);
    add_costs(&page, answers);
    add_waivers(&page, &answers->waivers);
    add_hosts(&page, fleet, answers);
    text_add(&page, "%s", body + strlen("<!-- body -->"));
    return text_take(&page);
}
