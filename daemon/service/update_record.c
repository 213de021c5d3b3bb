#include "service/update_record.h"

#include "audit/compare.h"
#include "output/cost_sentences.h"

static void add_cause(Diff *diff, CauseKind kind, const char *what, const char *before, const char *after) {
    *LIST_ADD(&diff->causes) = (Cause){
        .kind = kind,
        .before = string_copy(before),
        .after = string_copy(after),
        .text = string_format("%s %s to %s", what, or_else(before, "(none)"), or_else(after, "(none)")),
    };
}

/* A diff's own causes are those that explain a change. Here all that differs counts. */
static void list_differences(const Snapshot *before, const Snapshot *after, Diff *diff) {
    AUTO_FREE char *old_parameters = parameters_join(&before->parameters),
                   *new_parameters = parameters_join(&after->parameters);
    AUTO_FREE char *build = string_format("kernel %s, build", after->host.kernel);

    diff_clear(&(Diff){.causes = TAKE(diff->causes)});
    if (!texts_agree(before->host.kernel, after->host.kernel))
        add_cause(diff, CAUSE_KERNEL, "kernel", before->host.kernel, after->host.kernel);
    else if (!snapshot_same_kernel(before, after))
        add_cause(diff, CAUSE_KERNEL, build, before->host.build, after->host.build);
    if (before->cpu.microcode >= 0 && after->cpu.microcode >= 0 &&
        before->cpu.microcode != after->cpu.microcode)
        add_cause(diff, CAUSE_MICROCODE, "microcode", microcode_format(before->cpu.microcode).text,
                  microcode_format(after->cpu.microcode).text);
    if (!parameters_equal(&before->parameters, &after->parameters))
        add_cause(diff, CAUSE_CMDLINE, "parameters", old_parameters, new_parameters);
}

static bool any_line_is_readable(const Assessment *assessment) {
    FOREACH_REPORTED (flaw, assessment)
        if (flaw->readable)
            return true;
    return false;
}

void update_record(State *state, const Assessment *before, const Baselines *baselines) {
    const Assessment *now = &state->assessment;
    AUTO_DIFF Diff diff = {0};
    AUTO_TEXT Text message = {0};

    assessments_compare(before, now, &diff);
    list_differences(&before->snapshot, &now->snapshot, &diff);
    if (diff.causes.count == 0)
        return;
    FOREACH (cause, &diff.causes)
        text_add(&message, "%s%s", message.length > 0 ? "; " : "Updated ", cause->text);
    text_add(&message, any_line_is_readable(now) ? ": protection unchanged."
                                                 : ": the kernel reports nothing to compare.");

    const CostShift cost = cost_shift_between(before, now, baselines);
    state_record(state, entry_for_diff(EVENT_UPDATE, message.data, &diff, &cost), now->snapshot.time_s);
}
