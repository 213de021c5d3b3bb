#include "audit/diff.h"

#include <sys/param.h>

void diff_clear(Diff *diff) {
    FOREACH (change, &diff->changes) {
        free(change->before);
        free(change->after);
        strings_clear(&change->parts);
    }
    FOREACH (cause, &diff->causes) {
        free(cause->before);
        free(cause->after);
        free(cause->text);
    }
    LIST_CLEAR(&diff->changes);
    LIST_CLEAR(&diff->causes);
}

Change *diff_add_change(Diff *diff, const char *name, Kind kind, const char *before, const char *after) {
    Change *change = LIST_ADD(&diff->changes);

    STRING_SET(change->name, name);
    change->kind = kind;
    change->before = string_copy_clean(before);
    change->after = string_copy_clean(after);
    return change;
}

static int compare_changes(const void *left, const void *right) {
    const Change *a = left, *b = right;

    return a->kind != b->kind ? (int)b->kind - (int)a->kind : strcmp(a->name, b->name);
}

void diff_sort_changes(Diff *diff) {
    LIST_SORT(&diff->changes, compare_changes);
}

static const char *line_of(const Vulnerability *vulnerability) {
    return vulnerability ? or_else(vulnerability->raw, "(unreadable)") : NULL;
}

static void compare_file(Diff *diff, const Snapshot *before, const Snapshot *after, const char *name) {
    const Vulnerability *old = snapshot_find(before, name), *new = snapshot_find(after, name);
    const Circumstances circumstances = {!snapshot_same_kernel(before, after), before->cpu.smt,
                                         after->cpu.smt};
    AUTO_STRINGS Strings parts = {0};
    Status old_status, new_status;

    if (old)
        snapshot_known_status(before, old, &old_status);
    if (new) {
        status_parse(name, new->raw, &new_status);
        if (new_status.understood)
            snapshot_known_status(after, new, &new_status);
        else if (old && streq(old->raw, new->raw))
            return;
    }

    const Kind kind =
        transition_kind(old ? &old_status : NULL, new ? &new_status : NULL, &circumstances, &parts);
    if (kind == KIND_REWORDED && streq(line_of(old), line_of(new)))
        return;

    const bool late = old && old->last_known && kind != KIND_REWORDED;
    Change *change = diff_add_change(diff, name, kind, late ? old->last_known : line_of(old), line_of(new));
    change->parts = TAKE(parts);
    change->late = late;
}

bool microcode_fell(const Cpu *before, const Cpu *after) {
    /* A guest sees whatever number its hypervisor makes up. */
    return !before->hypervisor && !after->hypervisor && cpu_may_be_same(before, after) &&
           after->microcode >= 0 && after->microcode < before->microcode;
}

void diff_snapshots(const Snapshot *before, const Snapshot *after, Diff *ret) {
    FOREACH (vulnerability, &after->vulnerabilities)
        compare_file(ret, before, after, vulnerability->name);
    FOREACH (vulnerability, &before->vulnerabilities)
        if (!snapshot_find(after, vulnerability->name))
            compare_file(ret, before, after, vulnerability->name);
    if (microcode_fell(&before->cpu, &after->cpu))
        diff_add_change(ret, CHANGE_MICROCODE, KIND_WEAKENED, microcode_format(before->cpu.microcode).text,
                        microcode_format(after->cpu.microcode).text);
    diff_sort_changes(ret);
    diff_find_causes(ret, before, after);
}

Severity change_severity(const Change *change) {
    const Severity severity = kind_severity(change->kind);

    return change->approved ? MIN(severity, SEVERITY_NOTICE) : severity;
}

Severity diff_severity(const Diff *diff) {
    Severity worst = SEVERITY_NONE;

    FOREACH (change, &diff->changes)
        worst = MAX(worst, change_severity(change));
    return worst;
}

bool change_concerns(const Change *change, Control control) {
    const ControlInfo *info = &controls[control];

    if (control == CONTROL_SMT)
        return strings_contain(&change->parts, "SMT") || strings_contain(&change->parts, "STIBP");
    if (control == CONTROL_MICROCODE)
        return streq(change->name, CHANGE_MICROCODE) ||
               (change->parts.count > 0 && !strcasestr(or_empty(change->before), "no microcode") !=
                                               !strcasestr(or_empty(change->after), "no microcode")) ||
               (streq(change->name, "old_microcode") && change->before && change->after);
    if (!streq(info->flaw, change->name))
        return false;
    return streq(info->part, PART_MAIN) || strings_contain(&change->parts, info->part) ||
           (control == CONTROL_V1 || control == CONTROL_TSX) ||
           (control == CONTROL_V2_USER && strings_contain(&change->parts, "STIBP"));
}

bool setting_changed(const Snapshot *before, const Snapshot *after, Control control) {
    const Setting *a = &before->settings.of[control], *b = &after->settings.of[control];

    return a->stance != b->stance ||
           (a->stance != STANCE_OFF && a->by && b->by && !streq(a->by->value, b->by->value));
}

void diff_to_json(const Diff *diff, Json *object) {
    json_put_string(object, "severity", severity_names[diff_severity(diff)]);

    Json *names = json_put_array(object, "causes"), *details = json_put_array(object, "cause_details");
    FOREACH (cause, &diff->causes) {
        Json *json = json_append_object(details);
        json_append_string(names, cause_names[cause->kind]);
        json_put_string(json, "cause", cause_names[cause->kind]);
        json_put_string(json, "before", cause->before);
        json_put_string(json, "after", cause->after);
        json_put_string(json, "text", cause->text);
    }

    Json *changes = json_put_array(object, "changes");
    FOREACH (change, &diff->changes) {
        Json *json = json_append_object(changes);
        json_put_string(json, "name", change->name);
        json_put_string(json, "kind", kind_names[change->kind]);
        json_put_string(json, "before", change->before);
        json_put_string(json, "after", change->after);
        json_put_strings(json, "parts", &change->parts);
        json_put_bool(json, "approved", change->approved);
    }
}
