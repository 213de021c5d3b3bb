#include "audit/causes.h"

/* Ties go to the order of CauseKind. */
enum {
    COINCIDES = 1,       /* it changed too, but no line points to it */
    EXPLAINS_LESSER = 2, /* a change of a milder kind points to it */
    EXPLAINS_ANYTHING = 3,
    EXPLAINS_WORST = 4,
};

typedef struct Search {
    Diff *diff;
    const Assessment *before;
    const Assessment *after;
} Search;

static void add_cause(const Search *search, CauseKind kind, int likelihood, const char *before,
                      const char *after, char *text) {
    *LIST_ADD(&search->diff->causes) =
        (Cause){kind, likelihood, string_copy(before), string_copy(after), text};
}

static int likelihood_of(const Search *search, const Change *change) {
    if (change->kind == KIND_REWORDED)
        return COINCIDES;
    return change->kind == search->diff->changes.items[0].kind ? EXPLAINS_WORST : EXPLAINS_LESSER;
}

static int likelihood_for(const Search *search, ProtectionId id) {
    FOREACH (change, &search->diff->changes)
        if (change_concerns(search->after->knowledge, change, id))
            return likelihood_of(search, change);
    return COINCIDES;
}

static void add_missing(Text *text, const char *label, const Parameters *from, const Parameters *other) {
    AUTO_STRINGS Strings names = {0};

    FOREACH (parameter, from)
        if (!parameters_contain(other, parameter))
            strings_add_once(&names, parameter_format(parameter).text);
    if (names.count == 0)
        return;

    AUTO_FREE char *joined = strings_join(&names, " ");
    text_separate(text, " and ");
    text_add(text, "%s parameter%s %s", label, plural(names.count), joined);
}

/* A part that was hidden shows only now what a parameter did to it at boot. */
static void consider_late_changes(const Search *search, const char *parameters) {
    FOREACH (change, &search->diff->changes) {
        const AssessedFlaw *flaw = change->late ? assessment_reported(search->after, change->name) : NULL;
        if (!flaw)
            continue;
        FOREACH (opening, &flaw->openings)
            if (change_concerns(search->after->knowledge, change, opening->protection)) {
                add_cause(search, CAUSE_CMDLINE, likelihood_of(search, change), parameters, parameters,
                          string_format("parameter %s", parameter_format(opening->by).text));
                return;
            }
    }
}

static void consider_parameters(const Search *search) {
    const Parameters *old = &search->before->snapshot.parameters, *new = &search->after->snapshot.parameters;
    AUTO_FREE char *before = parameters_join(old), *after = parameters_join(new);
    int likelihood = 0;
    Text text = {0};

    if (parameters_equal(old, new)) {
        consider_late_changes(search, after);
        return;
    }
    FOREACH_PROTECTION (id, search->after->knowledge)
        if (setting_changed(search->before, search->after, id) && likelihood_for(search, id) > likelihood)
            likelihood = likelihood_for(search, id);
    if (likelihood == 0)
        return;
    add_missing(&text, "new", new, old);
    add_missing(&text, "removed", old, new);
    if (text.length == 0)
        text_add(&text, "parameters reordered to %s", after);
    add_cause(search, CAUSE_CMDLINE, likelihood, before, after, text_take(&text));
}

static void consider_microcode(const Search *search) {
    const Cpu *old = &search->before->snapshot.cpu, *new = &search->after->snapshot.cpu;
    const ShortText before = microcode_format(old->microcode), after = microcode_format(new->microcode);
    const int likelihood = likelihood_for(search, PROTECTION_MICROCODE);
    const bool comparable = old->microcode >= 0 && new->microcode >= 0 && !cpu_is_guest(new);

    if (comparable && old->microcode != new->microcode)
        add_cause(search, CAUSE_MICROCODE, likelihood, before.text, after.text,
                  string_format("microcode %s to %s", before.text, after.text));
    else if (!comparable && likelihood > COINCIDES && search->diff->causes.count == 0 &&
             snapshot_same_kernel(&search->before->snapshot, &search->after->snapshot))
        add_cause(search, CAUSE_MICROCODE, likelihood, NULL, NULL,
                  string_copy("microcode, judging by the status lines"));
}

static void consider_smt(const Search *search) {
    const Tristate old = search->before->snapshot.cpu.smt, new = search->after->snapshot.cpu.smt;

    if (old != TRISTATE_UNKNOWN && new != TRISTATE_UNKNOWN && old != new)
        add_cause(search, CAUSE_SMT, likelihood_for(search, PROTECTION_SMT),
                  old == TRISTATE_YES ? "on" : "off", new == TRISTATE_YES ? "on" : "off",
                  string_format("SMT switched %s", new == TRISTATE_YES ? "on" : "off"));
}

static void consider_kernel(const Search *search) {
    const Host *old = &search->before->snapshot.host, *new = &search->after->snapshot.host;

    if (snapshot_same_kernel(&search->before->snapshot, &search->after->snapshot))
        return;
    if (streq(old->kernel, new->kernel))
        add_cause(search, CAUSE_KERNEL, EXPLAINS_ANYTHING, old->build, new->build,
                  string_format("another build of kernel %s", new->kernel));
    else
        add_cause(search, CAUSE_KERNEL, EXPLAINS_ANYTHING, old->kernel, new->kernel,
                  string_format("kernel %s to %s", old->kernel, new->kernel));
}

static void consider_runtime(const Search *search) {
    const bool same_boot = snapshot_same_boot(&search->before->snapshot, &search->after->snapshot);

    /* After a reboot these switches are still the likeliest, unless something else explains the line. */
    bool is_explained = false;
    FOREACH (cause, &search->diff->causes)
        is_explained |= cause->likelihood >= EXPLAINS_ANYTHING;

    FOREACH (change, &search->diff->changes)
        FOREACH (name, &change->parts) {
            const PartInfo *part = knowledge_part(search->after->knowledge, change->flaw, *name);
            if (part && part->switched_by && (same_boot || !is_explained)) {
                add_cause(search, CAUSE_RUNTIME, likelihood_of(search, change), NULL, NULL,
                          string_format("a switch at run time: %s", part->switched_by));
                return;
            }
        }
    if (same_boot)
        add_cause(search, CAUSE_RUNTIME, COINCIDES, NULL, NULL,
                  string_copy(search->diff->causes.count > 0 ? "without a reboot" : "a switch at run time"));
}

static char *describe_cpu(const Cpu *cpu) {
    AUTO_FREE char *name = cpu_short_name(cpu);

    return string_format("%s (%s)", name, signature_format(&cpu->signature).text);
}

static void consider_hardware(const Search *search) {
    const Cpu *old = &search->before->snapshot.cpu, *new = &search->after->snapshot.cpu;
    const bool same_model = cpu_signatures_agree(old, new);

    if (same_model)
        consider_microcode(search);
    if (cpu_may_be_same(old, new))
        return;

    /* Another name alone may mean a hypervisor that hides features, or nothing at all. */
    AUTO_FREE char *before = describe_cpu(old), *after = describe_cpu(new);
    add_cause(search, CAUSE_HARDWARE, same_model ? EXPLAINS_LESSER : EXPLAINS_WORST, before, after,
              string_format("CPU %s to %s", before, after));
}

static int compare_causes(const void *left, const void *right) {
    const Cause *a = left, *b = right;

    return a->likelihood != b->likelihood ? b->likelihood - a->likelihood : (int)a->kind - (int)b->kind;
}

void causes_find(Diff *diff, const Assessment *before, const Assessment *after) {
    const Search search = {diff, before, after};

    consider_parameters(&search);
    consider_hardware(&search);
    consider_smt(&search);
    consider_kernel(&search);
    if (diff_severity(diff) != SEVERITY_NONE)
        consider_runtime(&search);
    LIST_SORT(&diff->causes, compare_causes);
}
