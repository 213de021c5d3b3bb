#include <stdio.h>

#include "assess/assess.h"
#include "audit/compare.h"
#include "base/file.h"
#include "cli/cli.h"
#include "output/cost.h"

static int load(const Knowledge *knowledge, const char *path, Snapshot *ret, Error *error) {
    AUTO_JSON Json *document = NULL;

    if (path_is_folder(path))
        return snapshot_read(knowledge, path, 0, ret, error);

    int r = status_document_read(path, &document, error);
    if (r < 0)
        return r;
    r = snapshot_from_json(document, ret, error);
    return r < 0 ? error_prefix(error, r, path) : 0;
}

static CostShift cost_of(const Invocation *invocation, const Assessment *before, const Assessment *after) {
    AUTO_STRINGS Strings problems = {0}; /* `config` names them */
    AUTO_BASELINES Baselines baselines = {0};
    CLEANUP(config_clear) Config config = {0};

    config_load(invocation->options[OPTION_CONFIG], NULL, before->knowledge, &config, &problems);
    load_baselines_quietly(&config, &baselines);
    return cost_shift_between(before, after, &baselines);
}

int verb_diff(const Invocation *invocation) {
    AUTO_KNOWLEDGE Knowledge *knowledge = load_knowledge_or_warn(invocation);
    AUTO_SNAPSHOT Snapshot before = {0}, after = {0};
    AUTO_DIFF Diff diff = {0};
    Error error;

    if (load(knowledge, operand(invocation, 0), &before, &error) < 0 ||
        load(knowledge, operand(invocation, 1), &after, &error) < 0)
        return fail("%s", error.text);
    AUTO_ASSESSMENT Assessment old = assess(knowledge, &before, NULL);
    /* Two single looks, not a series: an empty folder here is a kernel that knows none of the flaws. */
    AUTO_ASSESSMENT Assessment new = assess(knowledge, &after, after.vulnerabilities.count > 0 ? &old : NULL);
    assessments_compare(&old, &new, &diff);

    const CostShift cost = cost_of(invocation, &old, &new);
    AUTO_FREE char *sentence = change_sentence(&diff, DETAIL_ALL), *moves = cost_shift_sentence(&cost, false);
    if (invocation->options[OPTION_JSON]) {
        Json *document = json_new_document();
        json_put_string(document, "message", sentence);
        diff_to_json(&diff, document);
        cost_shift_to_json(&cost, document);
        print_json(document);
    } else {
        printf("%s%s%s\n", sentence, moves[0] ? " " : "", moves);
        diff_print(&diff);
    }
    return diff_severity(&diff) == SEVERITY_NONE ? EXIT_SUCCESS : EXIT_CHANGED;
}
