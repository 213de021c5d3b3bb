/* `baseline list` and `baseline show`. */
#include <math.h>
#include <stdio.h>

#include "output/cost.h"
#include "output/terminal.h"

static void run_to_json(const BaselineRun *run, Json *json) {
    AUTO_STRINGS Strings names = {0};

    mechanisms_names(run->mechanisms, &names);
    json_put_string(json, "name", run->name);
    json_put_string(json, "source", run->source);
    json_put_string(json, "kernel", run->kernel);
    json_put_strings(json, "mechanisms", &names);
    json_put_number(json, "slowdown", run_slowdown(run, WORKLOAD_COUNT), 4);

    Json *results = json_put_object(json, "results"), *probes = json_put_object(json, "probes");
    FOREACH (result, &run->results)
        json_put_number(results, result->test, result->slowdown, 4);
    for (ProbeId id = 0; id < PROBE_COUNT; id++)
        if (!isnan(run->timings.cycles[id]))
            json_put_number(probes, probe_infos[id].name, run->timings.cycles[id], 2);
}

void baseline_to_json(const Baseline *baseline, bool with_results, Json *object) {
    AUTO_FREE char *sources = baseline_sources(baseline);

    json_put_string(object, "name", baseline->name);
    json_put_string(object, "cpu", signature_format(&baseline->cpu).text);
    json_put_string(object, "source", sources);
    if (!with_results)
        return;

    Json *runs = json_put_array(object, "runs");
    FOREACH (run, &baseline->runs)
        run_to_json(run, json_append_object(runs));
}

static void add_slowdown(Table *table, double slowdown) {
    if (isnan(slowdown))
        table_add(table, COLOUR_NONE, "%s", "");
    else
        table_add(table, COLOUR_NONE, "%.1f%%", slowdown * 100);
}

void baselines_print(const Baselines *baselines) {
    Table table = {"lllrrl"};

    table_add_header(&table, "name|cpu|run|tests|slowdown|mechanisms");
    FOREACH (baseline, baselines)
        FOREACH (run, &baseline->runs) {
            AUTO_FREE char *names = mechanisms_format(run->mechanisms, " ");
            const bool first = run == baseline->runs.items;
            table_add(&table, COLOUR_NONE, "%s", first ? baseline->name : "");
            table_add(&table, COLOUR_NONE, "%s", first ? signature_format(&baseline->cpu).text : "");
            table_add(&table, COLOUR_NONE, "%s", run->name);
            table_add(&table, COLOUR_NONE, "%zu", run->results.count);
            add_slowdown(&table, run_slowdown(run, WORKLOAD_COUNT));
            table_add(&table, COLOUR_NONE, "%s", names);
        }
    table_flush(&table);
}

void baseline_print(const Baseline *baseline) {
    printf("%s, %s\n", baseline->name, signature_format(&baseline->cpu).text);
    FOREACH (run, &baseline->runs) {
        AUTO_FREE char *names = mechanisms_format(run->mechanisms, " ");
        Table table = {"lr"};

        print_heading("%s", run->name);
        printf("Source: %s\nKernel: %s\nMechanisms: %s\n", run->source, or_else(run->kernel, "not stated"),
               names);
        FOREACH (result, &run->results) {
            table_add(&table, COLOUR_NONE, "%s", result->test);
            add_slowdown(&table, result->slowdown);
        }
        if (run->results.count > 0) {
            table_add(&table, COLOUR_BOLD, "geometric mean");
            add_slowdown(&table, run_slowdown(run, WORKLOAD_COUNT));
        }
        for (ProbeId id = 0; id < PROBE_COUNT; id++)
            if (!isnan(run->timings.cycles[id])) {
                table_add(&table, COLOUR_NONE, "probe.%s", probe_infos[id].name);
                table_add(&table, COLOUR_NONE, "%.0f cycles", run->timings.cycles[id]);
            }
        table_flush(&table);
    }
}
