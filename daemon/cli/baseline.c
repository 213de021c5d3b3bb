#include <stdio.h>

#include "cli/cli.h"
#include "output/cost.h"

static int list(const Invocation *invocation, View *view) {
    if (!invocation->options[OPTION_JSON]) {
        baselines_print(&view->baselines);
        return EXIT_SUCCESS;
    }

    Json *document = json_new_document(), *array = json_put_array(document, "baselines");
    FOREACH (baseline, &view->baselines)
        baseline_to_json(baseline, false, json_append_object(array));
    print_json(document);
    return EXIT_SUCCESS;
}

static int show(const Invocation *invocation, View *view) {
    const char *name = operand(invocation, 1);
    const Cpu *cpu = &view->state.assessment.snapshot.cpu;
    size_t shown = 0;

    FOREACH (baseline, &view->baselines) {
        if (name ? strcasecmp(baseline->name, name) != 0 : !baseline_is_for(baseline, cpu))
            continue;
        if (invocation->options[OPTION_JSON]) {
            Json *document = json_new_document();
            baseline_to_json(baseline, true, document);
            print_json(document);
            return EXIT_SUCCESS;
        }
        printf("%s", shown++ > 0 ? "\n" : "");
        baseline_print(baseline);
    }
    if (shown > 0)
        return EXIT_SUCCESS;

    AUTO_FREE char *cpu_name = cpu_short_name(cpu);
    return fail("there is no baseline for %s; 'mitaudit baseline list' shows those that exist",
                name ? name : cpu_name);
}

static int export(const Invocation *invocation, View *view) {
    const State *state = &view->state;
    const Setup setup = setup_of(&state->assessment);
    Error error;

    if (state->assessment.snapshot.cpu.signature.stepping < 0 ||
        !state->assessment.snapshot.cpu.signature.vendor[0])
        return fail("this CPU has no vendor, family, model and stepping to file a baseline under");
    if (!rounds_latest(&state->rounds, &setup) && !invocation->options[OPTION_ROOT] &&
        view_probe(view, NULL, &error) < 0)
        return fail("%s", error.text);

    AUTO_FREE char *text = baseline_export(&state->assessment.snapshot.cpu, &state->rounds);
    if (!text)
        return fail("there is no conclusive probe round to export; run 'mitaudit daemon --once' while the "
                    "machine is quiet");
    if (!rounds_latest(&state->rounds, &setup))
        fail("note: no round for the running kernel was conclusive, so only earlier ones are exported");
    if (invocation->options[OPTION_JSON]) {
        Json *document = json_new_document();
        json_put_string(document, "file", text);
        print_json(document);
    } else {
        fputs(text, stdout);
    }
    return EXIT_SUCCESS;
}

int verb_baseline(const Invocation *invocation) {
    static const struct {
        const char *name;
        int (*run)(const Invocation *invocation, View *view);
        unsigned needs;
        size_t most_operands;
    } actions[] = {
        {"list", list, NEED_BASELINES, 1},
        {"show", show, NEED_BASELINES | NEED_MACHINE, 2},
        {"export", export, NEED_STATE | NEED_MACHINE, 1},
    };
    AUTO_VIEW View view = {0};
    Error error;

    FOREACH_ROW (action, actions) {
        if (!streq(action->name, or_else(operand(invocation, 0), "list")) ||
            invocation->operands.count > action->most_operands)
            continue;
        if (view_load(invocation, action->needs, &view, &error) < 0)
            return fail("%s", error.text);
        const int status = action->run(invocation, &view);
        return fail_on_problems(&view.problems) | status;
    }
    return fail("usage: mitaudit baseline list | show [NAME] | export");
}
