#include <stdio.h>

#include "cli/cli.h"
#include "output/cost.h"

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

static void cost_of_machine(const Invocation *invocation, const Estimate *estimate,
                            const Observed *observed) {
    UnitUses uses = {0};
    UnitCosts units = {0};

    units_read(invocation->options[OPTION_ROOT], &uses);
    units_that_paid(&uses, estimate, &units);
    if (invocation->options[OPTION_JSON]) {
        Json *document = cost_to_json(estimate, observed);
        units_to_json(&units, document);
        print_json(document);
    } else {
        AUTO_FREE char *sentence = cost_sentence(estimate, observed);
        puts(sentence);
        observed_print(observed);
        units_print(&units, estimate->prices.unpriced != 0);
        cost_print_tables(estimate);
    }
    LIST_CLEAR(&units);
    LIST_CLEAR(&uses);
}

int verb_cost(const Invocation *invocation) {
    AUTO_ESTIMATE Estimate estimate = {0};
    AUTO_VIEW View view = {0};
    const State *state = &view.state;
    Error error;

    if (invocation->command && !invocation->command[0])
        return fail("no command follows '--'");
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
    cost_of_machine(invocation, &estimate, &state->observed);
    return fail_on_problems(&view.problems);
}
