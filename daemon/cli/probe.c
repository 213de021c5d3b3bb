#include "cli/cli.h"
#include "output/cost.h"

int verb_probe(const Invocation *invocation) {
    AUTO_JSON Json *output = NULL;
    AUTO_VIEW View view = {0};
    Error error;

    if (invocation->options[OPTION_ROOT])
        return fail("a captured machine cannot be probed; leave out --root");
    if (view_load(invocation, NEED_STATE | NEED_MACHINE, &view, &error) < 0 ||
        view_probe(&view, &output, &error) < 0)
        return fail("%s", error.text);
    if (invocation->options[OPTION_JSON])
        print_json(TAKE(output));
    else
        probe_output_print(output);
    return fail_on_problems(&view.problems);
}
