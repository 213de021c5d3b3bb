/* A fleet for programs and spreadsheets. */
#include <math.h>

#include "base/clock.h"
#include "output/fleet.h"

static void put_hosts(Json *json, const HostList *hosts) {
    json_put_integer(json, "hosts", (int64_t)hosts->count);

    Json *names = json_put_array(json, "host_names");
    FOREACH (host, hosts)
        json_append_string(names, (*host)->name);
}

/* The keys name a row's subject, detail and note; a row's part without a key is left out. */
static void put_rows(Json *document, const char *name, const Rows *rows, const char *const keys[3]) {
    Json *array = json_put_array(document, name);

    FOREACH (row, rows) {
        const char *const values[] = {row->subject, row->detail, row->note};
        Json *json = json_append_object(array);
        if (streq(name, "todo"))
            json_put_string(json, "remedy", remedy_names[row->remedy]);
        for (size_t i = 0; i < ELEMENTS(values); i++)
            if (keys[i])
                json_put_string(json, keys[i], values[i]);
        if (row->severity != SEVERITY_NONE) {
            json_put_string(json, "severity", severity_names[row->severity]);
            json_put_strings(json, "flaws", &row->flaws);
        }
        put_hosts(json, &row->hosts);
    }
}

static void put_groups(Json *document, const Fleet *fleet) {
    Json *groups = json_put_array(document, "groups");

    FOREACH (each, &fleet->groups) {
        const Snapshot *snapshot = &(*each)->assessment.snapshot;
        Json *json = json_append_object(groups);
        json_put_string(json, "cpu", (*each)->cpu);
        json_put_string(json, "signature", signature_format(&snapshot->cpu.signature).text);
        json_put_string(json, "kernel", snapshot->host.kernel);
        json_put_string(json, "microcode", microcode_format(snapshot->cpu.microcode).text);

        Json *verdicts = json_put_object(json, "verdicts");
        FOREACH_REPORTED (vulnerability, &(*each)->assessment)
            json_put_string(verdicts, vulnerability->name, verdict_names[vulnerability->verdict]);
        put_hosts(json, &(*each)->hosts);
    }
}

static void put_costs(Json *document, const Answers *answers) {
    Json *costs = json_put_array(document, "cost");

    FOREACH (cost, &answers->costs) {
        Json *json = json_append_object(costs);
        json_put_string(json, "cpu", cost->cpu);
        json_put_integer(json, "hosts", (int64_t)cost->host_count);
        json_put_number(json, "slowdown", cost->slowdown.mid, 4);
        json_put_number(json, "low", cost->slowdown.low, 4);
        json_put_number(json, "high", cost->slowdown.high, 4);
        json_put_string(json, "evidence", evidence_names[cost->evidence]);
        json_put_bool(json, "at_least", cost->is_lower_bound);
    }
}

void fleet_add_flaw_to_json(const Fleet *fleet, const char *flaw, const char *query, Json *document) {
    Json *json = json_put_object(document, "flaw"), *lists[EXPOSURE_COUNT];

    json_put_string(json, "name", flaw);
    for (Exposure exposure = 0; exposure < EXPOSURE_COUNT; exposure++)
        lists[exposure] = json_put_array(json, exposure_names[exposure]);
    FOREACH (group, &fleet->groups) {
        Json *list = lists[group_exposure(*group, query)];
        FOREACH (host, &(*group)->hosts)
            json_append_string(list, (*host)->name);
    }
}

Json *fleet_to_json(const Fleet *fleet, const Answers *answers) {
    Json *document = json_new_document();

    json_put_integer(document, "hosts", (int64_t)fleet->hosts.count);
    put_rows(document, "alerts", &answers->alerts, (const char *[3]){"update"});
    put_rows(document, "next_boot", &answers->next_boot, (const char *[3]){"update"});
    put_rows(document, "todo", &answers->todo, (const char *[3]){"action", "cpu"});
    put_rows(document, "weaker", &answers->weaker, (const char *[3]){"cpu", "kernel"});
    put_rows(document, "waivers", &answers->waivers, (const char *[3]){"name", "reason", "until"});
    put_costs(document, answers);
    put_groups(document, fleet);

    Json *silent = json_put_array(document, "silent");
    FOREACH (host, &answers->silent) {
        Json *json = json_append_object(silent);
        json_put_string(json, "name", (*host)->name);
        json_put_time(json, "last_seen", (*host)->time_us / USEC_PER_S);
    }
    json_put_strings(document, "skipped", &fleet->skipped);
    return document;
}

/* Spreadsheets run a cell that begins like a formula, even in quotes. */
static void add_cell(Text *csv, const char *value, const char *end) {
    const char first = value[strspn(value, " ")];

    text_add(csv, "\"%s", first && strchr("=+-@", first) ? "'" : "");
    for (; *value; value++)
        text_append(csv, *value == '"' ? "\"\"" : value, *value == '"' ? 2 : 1);
    text_add(csv, "\"%s", end);
}

static void add_owned_cell(Text *csv, char *owned) {
    add_cell(csv, owned, ",");
    free(owned);
}

static char *waived_flaws(const FleetHost *host) {
    AUTO_STRINGS Strings names = {0};

    FOREACH (finding, &host->findings)
        if (finding->waived)
            strings_add(&names, finding->name);
    return strings_join(&names, " ");
}

static void add_host(Text *csv, const FleetHost *host, const Answers *answers, const char *verdicts) {
    const Snapshot *snapshot = &host->group->assessment.snapshot;
    const double figures[] = {host->desktop.slowdown.mid, host->desktop.slowdown.low,
                              host->desktop.slowdown.high};

    add_cell(csv, host->name, ",");
    add_cell(csv, host_state(host), ",");
    add_cell(csv, time_format(host->time_us / USEC_PER_S).text, ",");
    add_cell(csv, host_is_silent(host, answers) ? "yes" : "no", ",");
    add_cell(csv, host->group->cpu, ",");
    add_cell(csv, signature_format(&snapshot->cpu.signature).text, ",");
    add_cell(csv, snapshot->host.kernel, ",");
    add_cell(csv, microcode_format(snapshot->cpu.microcode).text, ",");
    text_add(csv, "%zu,", host->alerts.count);
    add_owned_cell(csv, host_open_flaws(host));
    add_owned_cell(csv, waived_flaws(host));
    FOREACH_ROW (figure, figures)
        if (isnan(*figure))
            text_add(csv, ",");
        else
            text_add(csv, "%.4f,", *figure);
    add_cell(csv, evidence_names[host->desktop.evidence], verdicts);
}

char *fleet_to_csv(const Fleet *fleet, const Answers *answers) {
    AUTO_STRINGS Strings flaws = {0};
    Text csv = {0};

    fleet_flaws(fleet, &flaws);
    text_add(&csv, "host,state,last_seen,silent,cpu,signature,kernel,microcode,open_alerts,findings,waived,"
                   "slowdown,slowdown_low,slowdown_high,evidence");
    FOREACH (flaw, &flaws) {
        text_add(&csv, ",");
        add_cell(&csv, *flaw, "");
    }
    text_add(&csv, "\r\n");
    FOREACH (group, &fleet->groups) {
        AUTO_TEXT Text verdicts = {0};
        FOREACH (flaw, &flaws) {
            const Assessment *assessment = &(*group)->assessment;
            const Standing standing =
                assessment_standing(assessment, assessment_flaw(assessment, *flaw), NULL);
            text_add(&verdicts, ",%s",
                     standing.reported || standing.verdict != VERDICT_UNKNOWN
                         ? verdict_names[standing.verdict]
                         : "unreported");
        }
        text_add(&verdicts, "\r\n");
        FOREACH (host, &(*group)->hosts)
            add_host(&csv, *host, answers, verdicts.data);
    }
    return text_take(&csv);
}
