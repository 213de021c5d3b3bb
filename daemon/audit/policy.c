#include "audit/policy.h"

#include "assess/models.h"

const char *const remedy_names[REMEDY_COUNT] = {
    [REMEDY_PARAMETER] = "parameter", [REMEDY_SETTING] = "setting", [REMEDY_MICROCODE] = "microcode",
    [REMEDY_KERNEL] = "kernel",       [REMEDY_NONE] = "none",
};

const char *const finding_kind_names[FINDING_KIND_COUNT] = {
    [FINDING_PARAMETER] = "parameter",         [FINDING_MICROCODE] = "microcode",
    [FINDING_BELOW_MINIMUM] = "below-minimum", [FINDING_UNREADABLE] = "unreadable",
    [FINDING_UNREPORTED] = "unreported",
};

static void describe(Finding *finding, FindingKind kind, Remedy remedy, const char *problem,
                     const char *action) {
    finding->kind = kind;
    finding->severity = kind == FINDING_PARAMETER ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    finding->remedy = remedy;
    STRING_SET(finding->problem, problem);
    STRING_SET(finding->action, action);
}

typedef struct Examination {
    const Policy *policy;
    const Assessment *assessment;
    const AssessedFlaw *flaw;
    Status rest; /* the line, less the gaps that parameters and waivers account for */
} Examination;

static bool part_is_waived(const Examination *exam, const char *part) {
    return flaw_is_waived(&exam->policy->waivers, &exam->assessment->snapshot, exam->flaw->name, part);
}

static void account_for(Examination *exam, const char *part) {
    const PartInfo *info = knowledge_part(exam->assessment->knowledge, exam->flaw->info, part);

    status_close_gaps(&exam->rest, info && info->covers_line ? PART_MAIN : part);
}

typedef struct Culprit {
    const Parameter *parameter;
    bool waived;
} Culprit;

static void consider_culprit(Examination *exam, const Parameter *parameter, const char *part,
                             Culprit *culprit) {
    account_for(exam, part);
    if (!culprit->parameter || culprit->waived)
        *culprit = (Culprit){
            parameter, parameter_is_waived(&exam->policy->waivers, &exam->assessment->snapshot, parameter) ||
                           part_is_waived(exam, part)};
}

/* Of the parameters that open this flaw, one without a waiver if there is any. */
static Culprit find_culprit(Examination *exam) {
    const Assessment *assessment = exam->assessment;
    const Parameter *stops_loader = assessment->settings.of[PROTECTION_MICROCODE].by;
    Culprit culprit = {0};

    if (stops_loader && exam->flaw->lacks_microcode &&
        !flaw_has_no_microcode(exam->flaw->info, &assessment->snapshot.cpu))
        consider_culprit(exam, stops_loader, PART_MAIN, &culprit);
    FOREACH (opening, &exam->flaw->openings)
        consider_culprit(exam, opening->by,
                         knowledge_protection(assessment->knowledge, opening->protection)->part, &culprit);
    return culprit;
}

static void describe_parameter(Finding *finding, const Status *status, const Parameter *parameter) {
    AUTO_FREE char *problem =
        string_format("left %sopen by %s", status->verdict == VERDICT_VULNERABLE ? "" : "partly ",
                      parameter_format(parameter).text);
    AUTO_FREE char *action = string_format("remove the boot parameter %s", parameter_format(parameter).text);

    describe(finding, FINDING_PARAMETER, REMEDY_PARAMETER, problem, action);
}

static void describe_microcode(Finding *finding, const Flaw *flaw, const Cpu *cpu) {
    if (cpu->hypervisor)
        describe(finding, FINDING_MICROCODE, REMEDY_NONE, "this guest is offered no microcode for it",
                 "nothing inside the guest fixes it");
    else if (flaw_has_no_microcode(flaw, cpu))
        describe(finding, FINDING_MICROCODE, REMEDY_NONE, "no microcode",
                 "no microcode update is known for this CPU");
    else
        describe(finding, FINDING_MICROCODE, REMEDY_MICROCODE,
                 flaw && flaw->about_microcode ? "newer microcode exists" : "no microcode",
                 "update the microcode package, or else the BIOS");
}

/* The first of a file's parts that is open and that the admin can close. */
static const PartInfo *closable_gap(const Flaw *file, const Status *status) {
    const Part *main_part = status_main(status);

    /* While the protection is off altogether, closing a lesser gap gains nothing. */
    if (!file || (main_part->level == LEVEL_OFF && !(main_part->traits & TRAIT_KVM)))
        return NULL;
    FOREACH (info, &file->parts) {
        const Part *part = status_part(status, info->heading.name);
        if (info->action && part && part_is_gap(part))
            return info;
    }
    return NULL;
}

static void describe_gap(Finding *finding, const Examination *exam, const Status *status) {
    const PartInfo *own = closable_gap(exam->flaw->info, status);
    const PartInfo *gap = own ? own : closable_gap(exam->assessment->knowledge->common, status);

    if (gap)
        describe(finding, FINDING_BELOW_MINIMUM, REMEDY_SETTING, gap->problem, gap->action);
    else
        describe(finding, FINDING_BELOW_MINIMUM, REMEDY_KERNEL,
                 status->verdict == VERDICT_PARTIAL ? "partly open, and no boot parameter explains it"
                                                    : "open, and no boot parameter explains it",
                 "install a newer kernel, or check how this one was built");
}

static bool is_below_minimum(const Status *status, const Policy *policy) {
    return status->verdict == VERDICT_VULNERABLE ||
           (status->verdict == VERDICT_PARTIAL && policy->minimum == VERDICT_MITIGATED);
}

/* Returns false if the flaw passes. */
static bool examine_line(const Policy *policy, const Assessment *assessment, const AssessedFlaw *flaw,
                         Finding *finding) {
    Examination exam = {policy, assessment, flaw, status_copy(&flaw->status)};
    const Culprit culprit = find_culprit(&exam);
    bool found = true;

    FOREACH (part, &flaw->status.parts)
        if (part_is_gap(part) && part_is_waived(&exam, part->name))
            account_for(&exam, part->name);
    const bool has_other_gaps = is_below_minimum(&exam.rest, policy);

    if (culprit.parameter && !(culprit.waived && has_other_gaps)) {
        describe_parameter(finding, &flaw->status, culprit.parameter);
        finding->waived = culprit.waived;
    } else if (!culprit.parameter && flaw->lacks_microcode) {
        describe_microcode(finding, flaw->info, &assessment->snapshot.cpu);
        finding->waived = policy->accept_unfixable && finding->remedy == REMEDY_NONE;
    } else if (is_below_minimum(&flaw->status, policy)) {
        describe_gap(finding, &exam, has_other_gaps ? &exam.rest : &flaw->status);
        finding->waived = !has_other_gaps;
    } else {
        found = false;
    }
    status_clear(&exam.rest);
    return found;
}

static bool examine(const Policy *policy, const Assessment *assessment, const AssessedFlaw *flaw,
                    Finding *finding) {
    if (flaw->origin == FLAW_ABSENT) {
        describe(finding, FINDING_UNREPORTED, REMEDY_KERNEL,
                 "unreported: this CPU is likely affected, but the kernel is too old to say",
                 "install a newer kernel");
        return flaw->affected == TRISTATE_YES;
    }
    if (flaw->readable)
        return status_has_parts(&flaw->status) && examine_line(policy, assessment, flaw, finding);
    if (flaw->line)
        describe(finding, FINDING_UNREADABLE, REMEDY_NONE, "the kernel's line is not understood",
                 "read the line by hand");
    else
        describe(finding, FINDING_UNREADABLE, REMEDY_SETTING, or_else(flaw->problem, "unreadable"),
                 "make the kernel's status files readable");
    return true;
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left, *b = right;

    if (a->waived != b->waived)
        return a->waived - b->waived;
    return a->severity != b->severity ? (int)b->severity - (int)a->severity : strcmp(a->name, b->name);
}

void findings_sort(Findings *findings) {
    LIST_SORT(findings, compare_findings);
}

void policy_findings(const Policy *policy, const Assessment *assessment, Findings *ret) {
    FOREACH (flaw, &assessment->flaws) {
        Finding finding = {0};
        if (!examine(policy, assessment, flaw, &finding))
            continue;
        STRING_SET(finding.name, flaw->name);
        finding.waived |= flaw_is_waived(&policy->waivers, &assessment->snapshot, flaw->name, NULL);
        *LIST_ADD(ret) = finding;
    }
    findings_sort(ret);
}

bool findings_any_unwaived(const Findings *findings) {
    FOREACH (finding, findings)
        if (!finding->waived)
            return true;
    return false;
}

const Finding *findings_find(const Findings *findings, const char *name) {
    FOREACH (finding, findings)
        if (streq(finding->name, name))
            return finding;
    return NULL;
}
