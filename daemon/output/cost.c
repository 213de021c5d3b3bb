#include "output/cost.h"

#include <math.h>
#include <stdio.h>

#include "output/sentences.h"
#include "output/terminal.h"

#define RATIO_DECIMALS 4

static bool is_active(const Estimate *estimate, Mechanism mechanism) {
    return estimate->prices.active & MECHANISM_BIT(mechanism);
}

void estimate_summary_to_json(const Estimate *estimate, Json *object) {
    if (estimate->baseline)
        baseline_to_json(estimate->baseline, false, json_put_object(object, "baseline"));
    else
        json_put(object, "baseline", NULL);

    Json *workloads = json_put_object(object, "workloads");
    for (Workload workload = 0; workload < WORKLOAD_COUNT; workload++) {
        const WorkloadCost *cost = &estimate->workloads[workload];
        Json *json = json_put_object(workloads, workload_names[workload]);
        json_put_number(json, "slowdown", cost->slowdown.mid, RATIO_DECIMALS);
        json_put_number(json, "low", cost->slowdown.low, RATIO_DECIMALS);
        json_put_number(json, "high", cost->slowdown.high, RATIO_DECIMALS);
        json_put_string(json, "evidence", evidence_names[cost->evidence]);
        if (!isnan(estimate->smt_off[workload]))
            json_put_number(json, "smt_off", estimate->smt_off[workload], RATIO_DECIMALS);
    }
    json_put_strings(object, "not_included", &estimate->not_included);
}

Json *estimate_to_json(const Estimate *estimate) {
    Json *document = json_new_document();
    AUTO_FREE char *sentence = cost_sentence(estimate);

    json_put_string(document, "message", sentence);
    estimate_summary_to_json(estimate, document);

    Json *all = json_put_object(document, "mechanisms");
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        const Price *price = &estimate->prices.of[mechanism];
        if (!is_active(estimate, mechanism))
            continue;
        Json *json = json_put_object(all, mechanism_names[mechanism]);
        json_put_number(json, "cycles", price->cycles, 1);
        json_put_string(json, "per", mechanisms[mechanism].per);
        json_put_string(json, "origin", origin_names[price->origin]);
        json_put_bool(json, "included", price->included);
        json_put_number(json, "desktop", estimate->desktop_share[mechanism], RATIO_DECIMALS);
    }

    Json *pages = json_put_array(document, "published"), *probes = json_put_object(document, "probes");
    FOREACH (page, &estimate->pages) {
        Json *json = json_append_object(pages);
        json_put_string(json, "run", page->run->name);
        json_put_bool(json, "same_mechanisms", page->same_mechanisms);
        json_put_number(json, "published", run_slowdown(page->run, WORKLOAD_COUNT), RATIO_DECIMALS);
        json_put_number(json, "estimate", page->estimate, RATIO_DECIMALS);
    }
    for (ProbeId id = 0; id <= PROBE_COMPUTE; id++) {
        const double cycles = estimate->timings.cycles[id];
        if (isnan(cycles))
            continue;
        Json *json = json_put_object(probes, probe_infos[id].name);
        json_put_number(json, "cycles", cycles, 1);
        json_put_number(json, "ns", cycles * estimate->timings.cycle_ns, 1);
        json_put_number(json, "share", estimate->no_basis ? NAN : prices_share(&estimate->prices, id, cycles),
                        RATIO_DECIMALS);
    }
    json_put_integer(document, "rounds", (int64_t)estimate->round_count);
    json_put_bool(document, "bounded_by_syscall", estimate->prices.bounded);
    json_put_string(document, "site_baseline", estimate->prices.site ? estimate->prices.site->path : NULL);
    return document;
}

static void add_bar(Table *table, double fraction) {
    AUTO_FREE char *bar = bar_format(fraction);

    table_add(table, COLOUR_NONE, "%s", bar);
}

static void add_cycles(Table *table, double cycles, const char *unit) {
    if (isnan(cycles))
        table_add(table, COLOUR_NONE, "%s", "");
    else
        table_add(table, COLOUR_NONE, "%.0f%s", cycles, unit);
}

static void print_workloads(const Estimate *estimate) {
    Table table = {"lrrll"};
    double scale = 0.1;

    FOREACH_ROW (cost, estimate->workloads)
        scale = fmax(scale, cost->slowdown.mid);
    putchar('\n');
    table_add_header(&table, "workload|slowdown|range|evidence| ");
    for (Workload workload = 0; workload < WORKLOAD_COUNT; workload++) {
        const WorkloadCost *cost = &estimate->workloads[workload];
        table_add(&table, workload == WORKLOAD_DESKTOP ? COLOUR_BOLD : COLOUR_NONE, "%s",
                  workload_names[workload]);
        table_add(&table, COLOUR_NONE, "%s", percent_format(cost->slowdown.mid).text);
        table_add(&table, COLOUR_NONE, "%s", range_format(cost->slowdown).text);
        table_add(&table, COLOUR_NONE, "%s", evidence_names[cost->evidence]);
        add_bar(&table, cost->slowdown.mid / scale);
    }
    table_flush(&table);
}

static void print_mechanisms(const Estimate *estimate) {
    static const char *const origins[ORIGIN_COUNT] = {"", "published", "probed here", "site baseline"};
    const double total = estimate->workloads[WORKLOAD_DESKTOP].slowdown.mid;
    Table table = {"llrllrl"};

    putchar('\n');
    table_add_header(&table, "mechanism| |cycles|per|price|desktop| ");
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++) {
        const Price *price = &estimate->prices.of[mechanism];
        const double share = estimate->desktop_share[mechanism];
        if (!is_active(estimate, mechanism))
            continue;
        table_add(&table, COLOUR_NONE, "%s", mechanism_names[mechanism]);
        table_add(&table, COLOUR_DIM, "%s", mechanisms[mechanism].title);
        add_cycles(&table, price->cycles, "");
        table_add(&table, COLOUR_NONE, "%s", isnan(price->cycles) ? "" : mechanisms[mechanism].per);
        table_add(&table, COLOUR_NONE, "%s", origins[price->origin]);
        table_add(&table, price->included ? COLOUR_NONE : COLOUR_YELLOW, "%s",
                  !price->included ? "not included"
                  : isnan(share)   ? "in the rest"
                                   : percent_format(share).text);
        add_bar(&table, share / total);
    }
    table_flush(&table);
    if (estimate->prices.bounded)
        puts("  The prices per kernel entry were scaled down to fit inside the measured system call.");
}

static void print_timings(const Estimate *estimate) {
    Table table = {"lrrrl"};

    print_heading("Measured here, over %zu round%s", estimate->round_count, plural(estimate->round_count));
    table_add_header(&table, "operation|cycles|time|put down to mitigations| ");
    for (ProbeId id = 0; id <= PROBE_COMPUTE; id++) {
        const double cycles = estimate->timings.cycles[id];
        const double share = estimate->no_basis ? NAN : prices_share(&estimate->prices, id, cycles);
        if (isnan(cycles))
            continue;
        table_add(&table, COLOUR_NONE, "%s", probe_infos[id].title);
        add_cycles(&table, cycles, "");
        add_cycles(&table, cycles * estimate->timings.cycle_ns, " ns");
        table_add(&table, COLOUR_NONE, "%s", percent_format(share).text);
        add_bar(&table, share);
    }
    table_flush(&table);
}

static void print_pages(const Estimate *estimate) {
    Table table = {"lrrl"};

    print_heading("Baseline %s, over each page's own tests", estimate->baseline->name);
    table_add_header(&table, "page|published|here| ");
    FOREACH (page, &estimate->pages) {
        table_add(&table, COLOUR_NONE, "%s", page->run->name);
        table_add(&table, COLOUR_NONE, "%s", percent_format(run_slowdown(page->run, WORKLOAD_COUNT)).text);
        table_add(&table, COLOUR_NONE, "%s", percent_format(page->estimate).text);
        table_add(&table, COLOUR_DIM, "%s",
                  page->same_mechanisms ? "same mechanisms" : "other mechanisms ran then");
    }
    table_flush(&table);
}

void estimate_print(const Estimate *estimate) {
    AUTO_FREE char *sentence = cost_sentence(estimate);

    puts(sentence);
    if (estimate->prices.active && !estimate->no_basis) {
        print_workloads(estimate);
        print_mechanisms(estimate);
    }
    if (estimate->pages.count > 0)
        print_pages(estimate);
    if (estimate->round_count > 0)
        print_timings(estimate);
    else
        puts("\nNo figure comes from this machine's probes: there is no conclusive round for this kernel.");
}

void probe_output_complete(Json *output, const Round *round) {
    json_put_bool(output, "conclusive", round_is_conclusive(round));
    json_put(output, "probes",
             json_object_get(json_get(json_object_array_get_idx(json_get(output, "cores"), 0), "probes")));
}

void probe_output_print(Json *output) {
    JSON_FOREACH (core, json_get(output, "cores")) {
        Table table = {"llrrl"};
        printf("CPU %lld, a %s core\n", (long long)json_get_integer(core, "cpu", 0),
               or_empty(json_get_string(core, "kind")));
        table_add_header(&table, "probe| |cycles|ns| ");
        FOREACH_ROW (info, probe_infos) {
            Json *probe = json_get(json_get(core, "probes"), info->name);
            table_add(&table, COLOUR_NONE, "%s", info->name);
            table_add(&table, COLOUR_DIM, "%s", info->title);
            add_cycles(&table, json_get_number(probe, "cycles"), "");
            add_cycles(&table, json_get_number(probe, "ns"), "");
            table_add(&table, COLOUR_YELLOW, "%s%s", json_get_bool(probe, "conclusive") ? "" : "no figure: ",
                      or_empty(json_get_string(probe, "reason")));
        }
        table_flush(&table);
    }
    printf("The round was %s and took %.0f ms of CPU time%s.\n",
           json_get_bool(output, "conclusive") ? "conclusive" : "inconclusive",
           json_get_number(output, "cpu_ms"),
           json_get_bool(json_get(output, "context"), "seccomp") ? ", under a seccomp filter that slows it"
                                                                 : "");
}
