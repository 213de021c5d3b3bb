#include "output/sentences.h"

#include <stdio.h>

#define LEAD_WEAKENED "Protection weakened: "
#define LEAD_EXPOSED "The kernel now reports a gap: "

char *status_sentence(const Assessment *assessment, const Findings *findings) {
    const Snapshot *snapshot = &assessment->snapshot;
    AUTO_FREE char *cpu = cpu_short_name(&snapshot->cpu);
    AUTO_TEXT Text counts = {0}, open = {0};
    size_t tally[VERDICT_COUNT] = {0}, unreported = 0;

    FOREACH_REPORTED (flaw, assessment) {
        const Verdict verdict = flaw->verdict;
        const Finding *finding = findings_find(findings, flaw->name);
        tally[verdict]++;
        if (verdict != VERDICT_VULNERABLE)
            continue;
        text_separate(&open, ", ");
        text_add(&open, "%s%s", flaw->name,
                 finding && finding->kind == FINDING_MICROCODE ? ": no microcode" : "");
    }
    for (Verdict verdict = VERDICT_MITIGATED; verdict < VERDICT_COUNT; verdict++) {
        if (tally[verdict] == 0)
            continue;
        text_separate(&counts, ", ");
        text_add(&counts, "%zu %s", tally[verdict], verdict_names[verdict]);
        if (verdict == VERDICT_VULNERABLE)
            text_add(&counts, " (%s)", open.data);
    }
    if (counts.length == 0)
        text_add(&counts, "%s",
                 tally[VERDICT_NOT_AFFECTED] > 0 ? "not affected by any flaw that the kernel knows"
                                                 : "the kernel reports no status");
    FOREACH (finding, findings)
        unreported += finding->kind == FINDING_UNREPORTED;
    if (unreported > 0)
        text_add(&counts, "; likely %zu more that this kernel does not know", unreported);
    return string_format("Linux%s%s on %s: %s.", snapshot->host.kernel[0] ? " " : "", snapshot->host.kernel,
                         cpu, counts.data);
}

char *change_description(const Change *change) {
    static const char *const states[VERDICT_COUNT] = {
        [VERDICT_NOT_AFFECTED] = "not affected", [VERDICT_MITIGATED] = "mitigated",
        [VERDICT_PARTIAL] = "partly open",       [VERDICT_VULNERABLE] = "vulnerable",
        [VERDICT_UNKNOWN] = "unknown",
    };
    static const char *const degrees[KIND_COUNT] = {
        [KIND_REWORDED] = "worded differently",   [KIND_METHOD] = "handled differently",
        [KIND_STRENGTHENED] = "better protected", [KIND_EXPOSED] = "reported as open",
        [KIND_WEAKENED] = "less protected",
    };
    const ChangeSide *before = &change->before, *after = &change->after;
    const bool in_main_part = strings_contain(&change->parts, PART_MAIN);

    if (!change->is_flaw)
        return string_format("back at %s, from %s", after->text, before->text);
    if (!after->text)
        return string_copy("no longer known to the kernel");
    if (!after->readable)
        return string_copy("now unreadable");
    if (change->in_words)
        return string_copy(change->in_words);
    if (change->kind == KIND_METHOD && after->verdict == VERDICT_NOT_AFFECTED)
        return string_format("now reported as not affected, so %s has stopped",
                             or_else(before->technique, "its mitigation"));
    if (change->kind == KIND_METHOD && in_main_part)
        return string_format("now handled by %s, not %s", after->technique, before->technique);
    if (change->kind != KIND_METHOD && (before->verdict != after->verdict || !before->text))
        return string_format("now %s", states[after->verdict]);

    AUTO_FREE char *parts = strings_join(&change->parts, " and ");
    return in_main_part || !parts[0] ? string_format("now %s", degrees[change->kind])
                                     : string_format("now %s (%s)", degrees[change->kind], parts);
}

/* "a, b are X; c is Y" over the changes of one kind. */
static void add_changes(Text *text, const Diff *diff, Kind kind, bool approved, const char *lead) {
    AUTO_STRINGS Strings descriptions = {0}, said = {0};

    FOREACH (change, &diff->changes)
        strings_add_owned(&descriptions, change->kind == kind && change->approved == approved
                                             ? change_description(change)
                                             : NULL);
    FOREACH (description, &descriptions) {
        size_t count = 0;
        if (!*description || strings_contain(&said, *description))
            continue;
        text_add(text, "%s%s",
                 said.count > 0     ? "; "
                 : text->length > 0 ? " "
                                    : "",
                 said.count > 0 ? "" : lead);
        strings_add(&said, *description);
        for (size_t i = 0; i < descriptions.count; i++)
            if (streq(descriptions.items[i], *description))
                text_add(text, "%s%s", count++ > 0 ? ", " : "", diff->changes.items[i].name);
        text_add(text, " %s %s", count > 1 ? "are" : "is", *description);
    }
    if (said.count > 0)
        text_add(text, ".");
}

static void add_causes(Text *text, const Diff *diff) {
    if (diff->causes.count == 0)
        text_add(text, " Cause: not the kernel, its parameters, the microcode or SMT; check firmware "
                       "settings and module options");
    FOREACH (cause, &diff->causes)
        text_add(text, "%s%s",
                 cause == diff->causes.items    ? " Cause: "
                 : cause->kind == CAUSE_RUNTIME ? ", "
                                                : "; also ",
                 cause->text);
    text_add(text, ".");
}

char *change_sentence(const Diff *diff) {
    Text text = {0};

    add_changes(&text, diff, KIND_WEAKENED, false, LEAD_WEAKENED);
    add_changes(&text, diff, KIND_EXPOSED, false, LEAD_EXPOSED);
    add_changes(&text, diff, KIND_WEAKENED, true, "Protection lowered under a waiver: ");
    add_changes(&text, diff, KIND_EXPOSED, true, "A gap under a waiver: ");
    add_changes(&text, diff, KIND_STRENGTHENED, false, "Protection strengthened: ");
    add_changes(&text, diff, KIND_METHOD, false, "The method changed, so the cost may move: ");
    if (text.length == 0)
        return string_copy("No change in protection.");
    add_causes(&text, diff);
    return text_take(&text);
}

char *alert_sentence(const Alert *alert) {
    const bool is_loss = alert->severity == SEVERITY_CRITICAL;
    Text text = {0};

    FOREACH (item, &alert->items)
        text_add(&text, "%s%s is %s",
                 text.length > 0 ? "; "
                 : is_loss       ? LEAD_WEAKENED
                                 : LEAD_EXPOSED,
                 item->name,
                 or_else(item->description, is_loss ? "now less protected" : "now reported as open"));
    if (alert->cause_text)
        text_add(&text, ". Cause: %s", alert->cause_text);
    text_add(&text, ".");
    return text_take(&text);
}

static void add_lacked_options(Text *text, const NextBoot *next) {
    AUTO_STRINGS Strings names = {0};

    FOREACH (change, &next->diff.changes) {
        const AssessedFlaw *flaw = assessment_flaw(&next->predicted, change->name);
        if (change->kind == KIND_WEAKENED && flaw && flaw->lacked_option)
            strings_add_once(&names, flaw->lacked_option->heading.name);
    }
    AUTO_FREE char *joined = strings_join(&names, ", CONFIG_");
    if (names.count > 0)
        text_add(text, " The kernel is built without CONFIG_%s.", joined);
}

char *next_boot_sentence(const NextBoot *next) {
    static const char *const verbs[KIND_COUNT] = {[KIND_WEAKENED] = "weaken",
                                                  [KIND_EXPOSED] = "expose",
                                                  [KIND_STRENGTHENED] = "strengthen",
                                                  [KIND_METHOD] = "change the method for"};
    const Change *previous = NULL;
    Text text = {0};

    if (!next->entry->known)
        return string_format("Cannot tell what boots next: %s.", next->entry->reason);

    AUTO_FREE char *doubts = next_boot_doubts(next);
    if (!next_boot_is_known(next))
        return string_format("Cannot tell what the next boot changes: %s.", doubts);
    FOREACH (change, &next->diff.changes) {
        if (change->is_flaw && previous && previous->is_flaw && previous->kind == change->kind)
            text_add(&text, ", %s", change->name);
        else if (change->is_flaw)
            text_add(&text, "%s%s %s", previous ? "; " : "", verbs[change->kind], change->name);
        else if (next->microcode_falls && streq(change->name, CHANGE_MICROCODE))
            text_add(&text, "%slose microcode %s", previous ? "; " : "", change->before.text);
        else
            text_add(&text, "%s%s", previous ? "; " : "",
                     streq(change->name, CHANGE_KERNEL)
                         ? "return to an older kernel, which may lack later fixes"
                         : "load no microcode");
        previous = change;
    }
    if (!previous)
        return string_copy("The next boot changes no protection that can be foreseen.");

    AUTO_FREE char *changes = text_take(&text);
    text_add(&text, "The next boot will %s.", changes);
    if (next->diff.causes.count > 0)
        add_causes(&text, &next->diff);
    add_lacked_options(&text, next);
    if (doubts[0])
        text_add(&text, " Cannot tell what else changes: %s.", doubts);
    return text_take(&text);
}

void findings_group(const Findings *findings, FindingGroups *ret) {
    FOREACH (finding, findings) {
        FindingGroup *found = NULL;
        FOREACH (group, ret)
            if (group->first->waived == finding->waived && streq(group->first->problem, finding->problem) &&
                streq(group->first->action, finding->action))
                found = group;
        if (!found) {
            found = LIST_ADD(ret);
            found->first = finding;
        }
        text_separate(&found->names, ", ");
        text_add(&found->names, "%s", finding->name);
    }
}

void finding_groups_clear(FindingGroups *groups) {
    FOREACH (group, groups)
        text_clear(&group->names);
    LIST_CLEAR(groups);
}

char *policy_sentence(const Findings *findings, const Strings *expiry_notes) {
    CLEANUP(finding_groups_clear) FindingGroups groups = {0};
    Text text = {0};

    findings_group(findings, &groups);
    FOREACH (group, &groups)
        if (!group->first->waived)
            text_add(&text, "%s%s: %s; %s.", text.length > 0 ? " " : "Policy not met. ", group->names.data,
                     group->first->problem, group->first->action);
    if (text.length == 0)
        text_add(&text, "Policy is met.");
    FOREACH (note, expiry_notes)
        text_add(&text, " %s", *note);
    return text_take(&text);
}
