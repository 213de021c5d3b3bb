#include "cli/cli.h"
#include "output/cost.h"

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
