#include <stdio.h>

#include "cli/cli.h"
#include "cost/baseline_file.h"
#include "output/baseline.h"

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

/* This very model's come first, and a family's after them. */
static int show(const Invocation *invocation, View *view) {
    const char *name = operand(invocation, 1);
    const Cpu *cpu = &view->state.assessment.snapshot.cpu;
    const Baseline *family = cpu->architecture == ARCHITECTURE_X86
                                 ? baselines_family_of_x86(&view->baselines, &cpu->signature)
                                 : NULL;
    LIST(const Baseline *) found = {0};
    size_t shown = 0;

    FOREACH (baseline, &view->baselines)
        if (name ? strcasecmp(baseline->name, name) == 0
                 : !baseline->is_family && baseline_is_for(baseline, cpu))
            *LIST_ADD(&found) = baseline;
    if (!name && family)
        *LIST_ADD(&found) = family;
    FOREACH (baseline, &found) {
        if (!invocation->options[OPTION_JSON]) {
            printf("%s", shown > 0 ? "\n" : "");
            baseline_print(*baseline);
        } else if (shown == 0) {
            Json *document = json_new_document();
            baseline_to_json(*baseline, true, document);
            print_json(document);
        }
        shown++;
    }
    LIST_CLEAR(&found);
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
        view_probe(view, state->assessment.mechanisms, NULL, &error) < 0)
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
