/* One flaw in plain words: what it allows, what the kernel's line means here, and what would fix it. */
#include <stdio.h>

#include "audit/flaws.h"
#include "output/report.h"
#include "output/terminal.h"

static const struct {
    const char *part;
    const char *open;
} gaps[] = {
    {"SMT", "A program on one thread of a core can still watch the other thread."},
    {"BHI", "Branch history injection is still possible."},
    {"PBRSB-eIBRS", "A guest can still steer one return after leaving the virtual machine."},
    {"VMX", "The cache is not flushed before a guest runs."},
    {"swapgs", "The barriers on kernel entry are off."},
    {"eBPF", "Any user may load eBPF programs, which gives a way round the protection."},
    {"module", "A loaded module was built without retpolines."},
};

static void add_gap(Text *text, const Part *part) {
    FOREACH_ROW (gap, gaps)
        if (streq(gap->part, part->name)) {
            text_add(text, " %s", gap->open);
            return;
        }
    text_add(text, " The part '%s' is open.", part->name);
}

static char *meaning_of_line(const Snapshot *snapshot, const Vulnerability *vulnerability) {
    Text text = {0};
    Status status;

    status_parse(vulnerability->name, vulnerability->raw, &status);
    if (!status.understood)
        return string_format("Nothing is known: %s.",
                             or_else(vulnerability->problem, "the line is not understood"));
    if (status.verdict == VERDICT_NOT_AFFECTED)
        return string_copy("The kernel knows of no such flaw in this CPU.");
    if (status.verdict == VERDICT_UNKNOWN)
        return string_copy("The kernel itself cannot tell.");

    snapshot_known_status(snapshot, vulnerability, &status);
    const Part *main_part = &status.parts[0];
    if (main_part->level == LEVEL_HIDDEN)
        text_add(&text, "No virtual machine runs just now, so nothing can use the flaw.");
    else if (main_part->traits & TRAIT_PARTIAL)
        text_add(&text,
                 "The kernel protects itself with %s, and that is paid for; programs are still exposed to "
                 "each other.",
                 main_part->technique);
    else if (status.verdict == VERDICT_VULNERABLE)
        text_add(&text, "%s",
                 main_part->level == LEVEL_OFF ? "Nothing protects against it."
                                               : "What the kernel does is not enough.");
    else
        text_add(&text, "The kernel protects against it%s%s.", main_part->technique[0] ? " with " : "",
                 main_part->technique);
    if (status.no_microcode)
        text_add(&text, " The CPU lacks the microcode for it.");
    for (size_t i = 1; i < status.part_count; i++)
        if (status.parts[i].traits & TRAIT_GAP)
            add_gap(&text, &status.parts[i]);
    return text_take(&text);
}

static char *meaning_of_silence(const Flaw *flaw, const Finding *finding) {
    if (flaw->has_no_file)
        return string_copy("No kernel has a status file for this flaw, so mitaudit cannot tell whether this "
                           "machine is affected or protected.");
    return string_format("This kernel does not know the flaw%s.",
                         finding ? ", and this CPU model is likely affected"
                                 : ", so it says nothing either way");
}

static char *fix_for(const Report *report, const Flaw *flaw, const Vulnerability *vulnerability,
                     const Finding *finding) {
    const Verdict verdict = vulnerability ? vulnerability_verdict(vulnerability) : VERDICT_UNKNOWN;
    const bool in_guest = report->snapshot->cpu.hypervisor;

    if (finding && flaw && !in_guest &&
        (finding->remedy == REMEDY_MICROCODE || finding->remedy == REMEDY_KERNEL ||
         strstr(flaw->fix, "=force")) &&
        finding->kind != FINDING_PARAMETER)
        return string_format("%s. In general: %s.", finding->action, flaw->fix);
    if (finding)
        return string_format("%s.", finding->action);
    if (verdict == VERDICT_NOT_AFFECTED || verdict == VERDICT_MITIGATED)
        return string_copy("nothing is needed.");
    if (vulnerability && in_guest && verdict == VERDICT_UNKNOWN)
        return string_copy("nothing inside this guest; it depends on the hypervisor.");
    if (!flaw)
        return string_copy("not known to mitaudit; see the kernel's hw-vuln documentation.");
    return string_format(
        "%s%s.",
        vulnerability || flaw->has_no_file ? "" : "a newer kernel would tell. In general: ", flaw->fix);
}

int explanation_make(const Report *report, const char *query, Json **ret, Error *error) {
    const Flaw *flaw = snapshot_find(report->snapshot, query) ? flaw_by_name(query) : flaw_find(query);
    const char *name = flaw ? flaw->name : query;
    const Vulnerability *vulnerability = snapshot_find(report->snapshot, name);
    const Finding *finding = findings_find(&report->findings, name);

    if (!flaw && !vulnerability)
        return error_set(error, ENOENT,
                         "unknown flaw '%.80s': neither this kernel nor mitaudit's table knows it", query);

    AUTO_FREE char *meaning =
        vulnerability ? meaning_of_line(report->snapshot, vulnerability) : meaning_of_silence(flaw, finding);
    AUTO_FREE char *effect =
        flaw ? string_format("It lets someone %s.", flaw->effect)
             : string_copy("mitaudit's table does not know this flaw; only the kernel's line tells of it.");
    AUTO_FREE char *fix = fix_for(report, flaw, vulnerability, finding);
    Json *json = json_new_document();
    Status status;

    status_parse(name, vulnerability ? vulnerability->raw : NULL, &status);
    if (status_omits(&status, flaw_part(query))) {
        string_replace(&meaning,
                       string_format("The line does not mention %s, the part that you asked about: the "
                                     "kernel is too old to know it, or does not report it for this CPU.",
                                     flaw_part(query)));
        string_replace(&fix, string_copy("a newer kernel would tell."));
        status.verdict = VERDICT_UNKNOWN;
    }

    json_put_string(json, "name", name);
    json_put_string(json, "title", flaw ? flaw->title : NULL);
    flaw_cves_to_json(flaw, json_put_array(json, "cves"));
    json_put_string(json, "verdict", verdict_names[status.verdict]);
    json_put_string(json, "raw", vulnerability ? vulnerability->raw : NULL);
    json_put_string(json, "effect", effect);
    json_put_string(json, "meaning", meaning);
    json_put_string(json, "problem", finding ? finding->problem : NULL);
    json_put_string(json, "remedy", finding ? remedy_names[finding->remedy] : NULL);
    json_put_bool(json, "waived", finding && finding->waived);
    json_put_string(json, "fix", fix);
    *ret = json;
    return 0;
}

void explanation_print(Json *explanation) {
    static const char *const rows[][2] = {
        {"effect", "Flaw"},     {"raw", "Kernel"},      {"verdict", "Verdict"},
        {"meaning", "Meaning"}, {"problem", "Finding"}, {"fix", "Fix"},
    };
    AUTO_STRINGS Strings names = {0};
    Table table = {"ll"};

    if (json_get_string(explanation, "title"))
        strings_add(&names, json_get_string(explanation, "title"));
    json_get_strings(explanation, "cves", &names);

    AUTO_FREE char *joined = strings_join(&names, ", ");
    print_coloured(COLOUR_BOLD, json_get_string(explanation, "name"));
    printf("%s%s\n\n", joined[0] ? ": " : "", joined);
    FOREACH_ROW (row, rows) {
        const char *value = json_get_string(explanation, (*row)[0]);
        if (!value)
            continue;
        table_add(&table, COLOUR_DIM, "%s", (*row)[1]);
        table_add(&table, COLOUR_NONE, "%s%s", value,
                  streq((*row)[0], "problem") && json_get_bool(explanation, "waived") ? " (waived)" : "");
    }
    table_flush(&table);
}
