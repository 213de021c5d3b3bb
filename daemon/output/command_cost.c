/* `cost -- COMMAND`. */
#include "output/cost.h"
#include "output/sentences.h"

/* Event counts say nothing about what is paid in user space, whether or not workloads include it. */
static void list_not_included(const Estimate *estimate, Strings *names) {
    FOREACH (name, &estimate->not_included)
        strings_add(names, *name);
    for (Mechanism mechanism = 0; mechanism < MECHANISM_COUNT; mechanism++)
        if (estimate->prices.active & MECHANISM_BIT(mechanism) &&
            (mechanisms[mechanism].role == ROLE_SANDBOX || mechanisms[mechanism].role == ROLE_SMT))
            strings_add_once(names, mechanism_names[mechanism]);
}

#define NOT_COUNTED "system calls other than reads and writes, which only root can count"

Json *command_cost_to_json(const Estimate *estimate, const CommandRun *run, const CommandCost *cost) {
    Json *document = json_new_document(), *counts = json_put_object(document, "counts"),
         *not_counted = json_put_array(document, "not_counted");
    AUTO_STRINGS Strings missing = {0};

    json_put_number(counts, "syscalls", run->usage.syscalls, 0);
    json_put_number(counts, "switches", run->usage.switches, 0);
    json_put_number(counts, "faults", run->usage.faults, 0);
    if (!run->all_syscalls)
        json_append_string(not_counted, NOT_COUNTED);
    json_put_integer(document, "exit_status", run->exit_status);
    json_put_number(document, "elapsed_s", run->usage.elapsed_s, 6);
    json_put_number(document, "user_s", run->usage.user_s, 6);
    json_put_number(document, "system_s", run->usage.system_s, 6);
    json_put_number(document, "counting_s", run->counting_s, 6);
    json_put_number(document, "lost_s", cost->lost_s.mid, 6);
    json_put_number(document, "slowdown", cost->slowdown.mid, 4);
    json_put_number(document, "low", cost->slowdown.low, 4);
    json_put_number(document, "high", cost->slowdown.high, 4);
    json_put_string(document, "evidence", evidence_names[cost->evidence]);
    json_put_bool(document, "clock_assumed", cost->clock_is_assumed);
    list_not_included(estimate, &missing);
    json_put_strings(document, "not_included", &missing);
    return document;
}

char *command_cost_text(const Estimate *estimate, const CommandRun *run, const CommandCost *cost) {
    const Usage *usage = &run->usage;
    AUTO_STRINGS Strings missing = {0};
    Text text = {0};

    list_not_included(estimate, &missing);
    text_add(&text,
             "%.3f s elapsed (%.3f user, %.3f system); %s%.0f system calls, %.0f context switches, %.0f page "
             "faults.\n",
             usage->elapsed_s, usage->user_s, usage->system_s, run->all_syscalls ? "" : "at least ",
             usage->syscalls, usage->switches, usage->faults);
    if (cost->evidence == EVIDENCE_UNKNOWN)
        text_add(&text, "What it lost to mitigations is unknown: %s.\n", estimate->no_basis);
    else if (cost->lost_s.high == 0)
        text_add(&text, "It lost no time to mitigations that can be priced.\n");
    else
        text_add(
            &text,
            "Mitigations slowed it by an estimated %s%s (%s), or %.2g s: these counts times %s prices%s.\n",
            percent_format(cost->slowdown.mid).text,
            missing.count > 0 || !run->all_syscalls ? " at least" : "", range_format(cost->slowdown).text,
            cost->lost_s.mid, cost->evidence == EVIDENCE_CALIBRATED ? "calibrated" : "published",
            cost->clock_is_assumed ? ", at an assumed 3 GHz" : "");
    if (!run->all_syscalls)
        text_add(&text, "Not counted: " NOT_COUNTED ".\n");

    AUTO_FREE char *names = strings_join(&missing, ", ");
    if (missing.count > 0)
        text_add(&text, "Not included: %s.\n", names);
    return text_take(&text);
}
