#include <stdio.h>
#include <sys/param.h>

#include "cli/cli.h"
#include "output/cost.h"
#include "output/what_if.h"

/* Like time(1), it reports on standard error and leaves the command's output alone. JSON is asked for by
 * programs, and follows on standard output. */
static int cost_of_command(const Invocation *invocation, const Estimate *estimate) {
    CommandRun run;
    Error error;

    if (command_run(invocation->command, &run, &error) < 0) {
        fail("%s", error.text);
        return run.exit_status;
    }

    const CommandCost cost = command_cost(estimate, &run);
    if (invocation->options[OPTION_JSON]) {
        print_json(command_cost_to_json(estimate, &run, &cost));
    } else {
        AUTO_FREE char *text = command_cost_text(estimate, &run, &cost);
        fputs(text, stderr);
    }
    command_pass_on_interrupt(&run);
    return run.exit_status;
}

#define LINES_AROUND_UNITS 4 /* a gap, two headings, and the last line of all */

typedef struct Units {
    UnitUses uses;
    UnitCosts costs;
} Units;

static void units_clear(Units *units) {
    LIST_CLEAR(&units->costs);
    LIST_CLEAR(&units->uses);
}

/* `other` is NULL, or the estimate for another state. */
static Units units_find(const Invocation *invocation, const Estimate *estimate, const Estimate *other) {
    Units units = {0};

    if (!units_read(invocation->options[OPTION_ROOT], &units.uses))
        fail("warning: the list of units is not complete: it stops at the limit of %d cgroups, or of %d "
             "levels",
             CGROUP_LIMIT, CGROUP_DEPTH_LIMIT);
    units_that_paid(&units.uses, estimate, other, &units.costs);
    return units;
}

static void cost_of_machine(const Invocation *invocation, const Present *present, const Observed *observed) {
    const Estimate *estimate = present->estimate;
    const Alternative alternative = alternative_find(present);
    CLEANUP(units_clear) Units units = units_find(invocation, estimate, NULL);
    AUTO_FREE char *sentence = cost_sentence(estimate, observed);
    Sheet sheet = {.screen = terminal_screen()};

    if (invocation->options[OPTION_JSON]) {
        Json *document = cost_to_json(estimate, observed);
        units_to_json(&units.costs, document);
        alternative_to_json(&alternative, document);
        print_json(document);
        return;
    }
    sheet_add(&sheet, (Paragraph){0}, sentence);
    if (invocation->options[OPTION_ALL]) {
        sheet_flush(&sheet);
        observed_print(observed);
        cost_print_tables(estimate);
    } else {
        cost_add_overview(&sheet, estimate);
    }
    alternative_add(&sheet, &alternative);

    const size_t taken = sheet_lines(&sheet) + LINES_AROUND_UNITS;
    if (!invocation->options[OPTION_ALL])
        units.costs.count = MIN(units.costs.count, SCREENFUL_LINES - MIN(taken, SCREENFUL_LINES));
    units_add(&sheet, &units.costs, usage_unpriced(estimate) != 0);
    if (!invocation->options[OPTION_ALL])
        sheet_add(&sheet, (Paragraph){.colour = COLOUR_DIM},
                  "More: 'mitaudit cost --all', 'mitaudit cost -- COMMAND'.");
    sheet_flush(&sheet);
}

static int cost_with(const Invocation *invocation, const Present *present, const Observed *observed) {
    CLEANUP(what_if_clear) WhatIf what_if;
    Error error;

    if (what_if_make(present, invocation->options[OPTION_WITH], &what_if, &error) < 0)
        return fail("--with: %s", error.text);
    if (invocation->options[OPTION_JSON]) {
        Json *document = what_if_to_json(&what_if, present->estimate, observed);
        CLEANUP(units_clear) Units units = units_find(invocation, present->estimate, &what_if.estimate);
        units_to_json(&units.costs, document);
        alternative_to_json(&(Alternative){0}, document);
        print_json(document);
    } else {
        what_if_print(&what_if, present->estimate, observed);
    }
    return EXIT_SUCCESS;
}

int verb_cost(const Invocation *invocation) {
    AUTO_ESTIMATE Estimate estimate = {0};
    AUTO_VIEW View view = {0};
    const State *state = &view.state;
    Error error;

    if (invocation->command && !invocation->command[0])
        return fail("no command follows '--'");
    if (invocation->command && invocation->options[OPTION_WITH])
        return fail("--with goes with no command: that would run under this boot's mitigations");
    if (view_load(invocation, NEED_STATE | NEED_BASELINES | NEED_MACHINE, &view, &error) < 0)
        return fail("%s", error.text);

    /* Where the service has tried, its rounds stand; a failure only leaves the estimate modelled. */
    if (!invocation->options[OPTION_ROOT] && view.config.probes_enabled &&
        state->rounds.attempts.count == 0 &&
        view_probe(&view, state->assessment.mechanisms, NULL, &error) < 0)
        fail("%s", error.text);
    estimate_make(&state->assessment, &view.baselines, &state->rounds, &estimate);
    if (invocation->command) {
        fail_on_problems(&view.problems);
        return cost_of_command(invocation, &estimate);
    }
    view_catch_up(&view, invocation->options[OPTION_ROOT], &estimate);
    if (!state->has_boot_entry)
        view_read_boot_files(&view, invocation->options[OPTION_ROOT]);

    const Present present = {&state->assessment, &state->boot_entry.running_build, &view.config.policy,
                             &view.baselines, &estimate};
    if (invocation->options[OPTION_WITH])
        return cost_with(invocation, &present, &state->observed) | fail_on_problems(&view.problems);
    cost_of_machine(invocation, &present, &state->observed);
    return fail_on_problems(&view.problems);
}
