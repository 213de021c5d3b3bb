/* `cost -- COMMAND`. */
#include "output/cost.h"

#define NOT_COUNTED "system calls other than reads and writes, which only root can count"

static void list_not_included(const Estimate *estimate, Strings *names) {
    FOREACH (name, &estimate->not_included)
        strings_add(names, *name);
    mechanisms_names(usage_unpriced(estimate) & ~estimate->prices.unpriced, names);
}

Json *command_cost_to_json(const Estimate *estimate, const CommandRun *run, const CommandCost *cost) {
    Json *document = json_new_document(), *counts = json_put_object(document, "counts"),
         *not_counted = json_put_array(document, "not_counted");
    AUTO_STRINGS Strings missing = {0};

    json_put_number(counts, "syscalls", run->usage.syscalls, 0);
    json_put_number(counts, "switches", run->usage.switches, 0);
    json_put_number(counts, "faults", run->usage.faults, 0);
    if (!run->usage.has_all_syscalls)
        json_append_string(not_counted, NOT_COUNTED);
    json_put_integer(document, "exit_status", run->exit_status);
    json_put_number(document, "elapsed_s", run->elapsed_s, 6);
    json_put_number(document, "user_s", run->usage.user_s, 6);
    json_put_number(document, "system_s", run->usage.system_s, 6);
    json_put_number(document, "counting_s", run->counting_s, 6);
    json_put_number(document, "lost_s", cost->lost_s.mid, 6);
    json_put_number(document, "low_s", cost->lost_s.low, 6);
    json_put_number(document, "high_s", cost->lost_s.high, 6);
    json_put_number(document, "slowdown", cost->figure.slowdown.mid, 4);
    json_put_number(document, "low", cost->figure.slowdown.low, 4);
    json_put_number(document, "high", cost->figure.slowdown.high, 4);
    json_put_string(document, "evidence", evidence_names[cost->figure.evidence]);
    json_put_bool(document, "open_ended", cost->figure.open_ended);
    json_put_bool(document, "clock_assumed", cost->clock_is_assumed);
    list_not_included(estimate, &missing);
    json_put_strings(document, "not_included", &missing);
    json_put_strings(document, "site_baselines", &estimate->site_files);
    return document;
}

static void add_loss(Text *text, const Estimate *estimate, const CommandCost *cost) {
    const Figure *figure = &cost->figure;
    AUTO_FREE char *files = strings_join(&estimate->site_files, " and ");

    text_add(text, "Mitigations slowed it by %s", figure_format(figure->slowdown, figure->open_ended).text);
    if (!figure->open_ended)
        text_add(text, ", or %s", seconds_format(cost->lost_s.mid).text);
    text_add(text, ": these counts and times at %s prices%s%s%s.\n", evidence_names[figure->evidence],
             files[0] ? ", with the site baseline " : "", files,
             cost->clock_is_assumed ? ", at an assumed 3 GHz" : "");
}

char *command_cost_text(const Estimate *estimate, const CommandRun *run, const CommandCost *cost) {
    const Usage *usage = &run->usage;
    AUTO_FREE char *missing = unpriced_words(estimate, usage_unpriced(estimate), DETAIL_ALL);
    Text text = {0};

    text_add(&text,
             "%.3f s elapsed (%.3f user, %.3f system); %s%.0f system calls, %.0f context switches, %.0f page "
             "faults.\n",
             run->elapsed_s, usage->user_s, usage->system_s, usage->has_all_syscalls ? "" : "at least ",
             usage->syscalls, usage->switches, usage->faults);
    if (cost->figure.evidence == EVIDENCE_UNKNOWN) {
        text_add(&text, "What it lost to mitigations is unknown: %s.\n", estimate->no_basis);
        return text_take(&text);
    }
    if (!figure_says_anything(cost->figure.slowdown, cost->figure.open_ended))
        text_add(&text, "What it lost cannot be given: it is little, but for what is not included.\n");
    else if (cost->lost_s.high == 0)
        text_add(&text, "It lost no time to mitigations.\n");
    else
        add_loss(&text, estimate, cost);
    if (!usage->has_all_syscalls)
        text_add(&text, "Not counted: " NOT_COUNTED ". Their number is estimated from the system time.\n");
    if (missing[0])
        text_add(&text, "Not included: %s.\n", missing);
    return text_take(&text);
}
