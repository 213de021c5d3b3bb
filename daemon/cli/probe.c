#include "cli/cli.h"
#include "output/cost.h"
#include "service/helpers.h"

int view_probe(View *view, MechanismSet to_price, Json **ret_output, Error *error) {
    State *state = &view->state;
    AUTO_FREE char *request = rounds_request(&state->rounds, to_price);
    AUTO_JSON Json *output = NULL;
    Round round;

    int r = helper_run(HELPER_PROBE, &(HelperAccess){0}, request, &output, error);
    if (r >= 0)
        r = round_from_probe(output, &state->assessment, &round, error);
    if (r < 0)
        return r;
    rounds_add(&state->rounds, &round);
    probe_output_complete(output, &round);
    if (ret_output)
        *ret_output = TAKE(output);
    return 0;
}

static void print_round(Json *output, const Assessment *assessment) {
    RoundNotes notes;
    Round round;
    Error error;

    round_notes_from_probe(output, &notes);
    if (round_from_probe(output, assessment, &round, &error) >= 0)
        round_print(&round, &notes);
}

int verb_probe(const Invocation *invocation) {
    AUTO_JSON Json *output = NULL;
    AUTO_VIEW View view = {0};
    Error error;

    if (invocation->options[OPTION_ROOT])
        return fail("a captured machine cannot be probed; leave out --root");
    if (view_load(invocation, NEED_STATE | NEED_MACHINE, &view, &error) < 0 ||
        view_probe(&view, ~(MechanismSet)0, &output, &error) < 0)
        return fail("%s", error.text);
    if (invocation->options[OPTION_JSON])
        print_json(TAKE(output));
    else
        print_round(output, &view.state.assessment);
    return fail_on_problems(&view.problems);
}
