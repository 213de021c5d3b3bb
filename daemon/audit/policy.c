#include "audit/policy.h"

#include <stdio.h>

#include "audit/effects.h"
#include "audit/flaws.h"
#include "base/clock.h"

const char *const remedy_names[REMEDY_COUNT] = {
    [REMEDY_PARAMETER] = "parameter", [REMEDY_SETTING] = "setting", [REMEDY_MICROCODE] = "microcode",
    [REMEDY_KERNEL] = "kernel",       [REMEDY_NONE] = "none",
};

const char *const finding_kind_names[FINDING_KIND_COUNT] = {
    [FINDING_PARAMETER] = "parameter",         [FINDING_MICROCODE] = "microcode",
    [FINDING_BELOW_MINIMUM] = "below-minimum", [FINDING_UNREADABLE] = "unreadable",
    [FINDING_UNREPORTED] = "unreported",
};

/* Gaps that the admin can close, in the order in which to try. */
static const struct {
    const char *flaw;
    const char *part;
    const char *problem;
    const char *action;
} closable_gaps[] = {
    {NULL, "eBPF", "open while any user may load eBPF programs",
     "set the sysctl kernel.unprivileged_bpf_disabled=2"},
    {NULL, "module", "open through a module built without retpolines",
     "rebuild or remove the module that the kernel log names, and reboot"},
    {NULL, "VMX", "open to guests", "set kvm_intel's option vmentry_l1d_flush=cond"},
    {"itlb_multihit", PART_MAIN, "open to guests", "set kvm's option nx_huge_pages=auto"},
    {NULL, "SMT", "open between sibling threads", "switch SMT off, for example with mitigations=auto,nosmt"},
};

bool waiver_is_for(const Waiver *waiver, const Cpu *cpu) {
    return signature_matches(&waiver->cpu, &cpu->signature);
}

int64_t waiver_days_left(const Waiver *waiver, int64_t now_s) {
    return waiver->until_s == 0 ? INT64_MAX : waiver->until_s / DAY_S - now_s / DAY_S;
}

static bool is_waived(const Policy *policy, const Snapshot *snapshot, WaiverKind kind, const char *name) {
    AUTO_FREE char *lower = string_copy(name);

    string_lower(lower);
    FOREACH (waiver, &policy->waivers)
        if (waiver->kind == kind && parameter_names_equal(waiver->name, lower) &&
            waiver_is_for(waiver, &snapshot->cpu) && waiver_days_left(waiver, snapshot->time_s) >= 0)
            return true;
    return false;
}

static bool is_approved(const Policy *policy, const Snapshot *snapshot, const Parameter *parameter) {
    return parameter && is_waived(policy, snapshot, WAIVER_PARAMETER, parameter_format(parameter).text);
}

static void describe(Finding *finding, FindingKind kind, Remedy remedy, const char *problem,
                     const char *action) {
    finding->kind = kind;
    finding->severity = kind == FINDING_PARAMETER ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    finding->remedy = remedy;
    STRING_SET(finding->problem, problem);
    STRING_SET(finding->action, action);
}

static bool lacks_microcode(const Snapshot *snapshot, const char *flaw, const Status *status) {
    if (status->verdict == VERDICT_MITIGATED || snapshot->cpu.architecture > ARCHITECTURE_X86)
        return false;
    /* The store bypass line gives no reason. If the kernel protects against Spectre, it is the microcode. */
    if (streq(flaw, "spec_store_bypass"))
        return control_seen(snapshot, CONTROL_V2) != SEEN_OFF &&
               snapshot->cpu.architecture == ARCHITECTURE_X86;
    return status->no_microcode || streq(flaw, "old_microcode");
}

/* Of the parameters that open this flaw, one without a waiver if there is any. The gaps that they account
 * for are taken out of the status. */
static const Parameter *opening_parameter(const Policy *policy, const Snapshot *snapshot, const char *flaw,
                                          Status *status) {
    const bool could_be_loaded =
        lacks_microcode(snapshot, flaw, status) && !flaw_has_no_microcode(flaw_by_name(flaw), &snapshot->cpu);
    const Parameter *found = could_be_loaded ? snapshot->settings.of[CONTROL_MICROCODE].by : NULL;

    if (found)
        status_close_gaps(status, PART_MAIN);
    for (Control control = 0; control < CONTROL_COUNT; control++) {
        const Parameter *by =
            streq(controls[control].flaw, flaw) ? control_opened_by(snapshot, control) : NULL;
        if (!by)
            continue;
        /* These parts speak for their whole line. */
        status_close_gaps(
            status, has_word("swapgs eBPF VMX", controls[control].part) ? PART_MAIN : controls[control].part);
        if (!found || is_approved(policy, snapshot, found))
            found = by;
    }
    return found;
}

static void describe_microcode(Finding *finding, const Snapshot *snapshot) {
    if (snapshot->cpu.hypervisor)
        describe(finding, FINDING_MICROCODE, REMEDY_NONE, "this guest is offered no microcode for it",
                 "nothing inside the guest fixes it");
    else if (flaw_has_no_microcode(flaw_by_name(finding->name), &snapshot->cpu))
        describe(finding, FINDING_MICROCODE, REMEDY_NONE, "no microcode",
                 "no microcode update is known for this CPU");
    else
        describe(finding, FINDING_MICROCODE, REMEDY_MICROCODE,
                 streq(finding->name, "old_microcode") ? "newer microcode exists" : "no microcode",
                 "update the microcode package, or else the BIOS");
}

static void describe_gap(Finding *finding, const Status *status) {
    FOREACH_ROW (gap, closable_gaps) {
        const Part *part = status_part(status, gap->part);
        const bool is_off_altogether =
            status->parts[0].level == LEVEL_OFF && !(status->parts[0].traits & TRAIT_KVM);
        if (part && part->traits & TRAIT_GAP && !is_off_altogether &&
            (!gap->flaw || streq(gap->flaw, finding->name))) {
            describe(finding, FINDING_BELOW_MINIMUM, REMEDY_SETTING, gap->problem, gap->action);
            return;
        }
    }
    describe(finding, FINDING_BELOW_MINIMUM, REMEDY_KERNEL,
             status->verdict == VERDICT_PARTIAL ? "partly open, and no boot parameter explains it"
                                                : "open, and no boot parameter explains it",
             "install a newer kernel, or check how this one was built");
}

/* Returns false if the flaw passes. */
static bool examine(const Policy *policy, const Snapshot *snapshot, const Vulnerability *vulnerability,
                    Finding *finding) {
    Status status;

    status_parse(vulnerability->name, vulnerability->raw, &status);
    if (!status.understood) {
        describe(finding, FINDING_UNREADABLE, vulnerability->raw ? REMEDY_NONE : REMEDY_SETTING,
                 vulnerability->raw ? "the kernel's line is not understood"
                                    : or_else(vulnerability->problem, "unreadable"),
                 vulnerability->raw ? "read the line by hand" : "make the kernel's status files readable");
        return true;
    }
    snapshot_known_status(snapshot, vulnerability, &status);
    if (status.verdict == VERDICT_NOT_AFFECTED || status.verdict == VERDICT_UNKNOWN)
        return false;

    Status rest = status;
    const Parameter *parameter = opening_parameter(policy, snapshot, vulnerability->name, &rest);
    if (is_approved(policy, snapshot, parameter) && rest.verdict > policy->minimum) {
        describe_gap(finding, &rest);
    } else if (parameter) {
        AUTO_FREE char *problem =
            string_format("left %sopen by %s", status.verdict == VERDICT_VULNERABLE ? "" : "partly ",
                          parameter_format(parameter).text);
        AUTO_FREE char *action =
            string_format("remove the boot parameter %s", parameter_format(parameter).text);
        describe(finding, FINDING_PARAMETER, REMEDY_PARAMETER, problem, action);
        finding->waived = is_approved(policy, snapshot, parameter);
    } else if (lacks_microcode(snapshot, vulnerability->name, &status)) {
        describe_microcode(finding, snapshot);
        finding->waived = policy->accept_unfixable && finding->remedy == REMEDY_NONE;
    } else if (status.verdict > policy->minimum) {
        describe_gap(finding, &status);
    } else {
        return false;
    }
    return true;
}

static void add_finding(const Policy *policy, const Snapshot *snapshot, Finding *finding,
                        Findings *findings) {
    finding->waived |= is_waived(policy, snapshot, WAIVER_FLAW, finding->name);
    *LIST_ADD(findings) = *finding;
}

static int compare_findings(const void *left, const void *right) {
    const Finding *a = left, *b = right;

    if (a->waived != b->waived)
        return a->waived - b->waived;
    return a->severity != b->severity ? (int)b->severity - (int)a->severity : strcmp(a->name, b->name);
}

void policy_findings(const Policy *policy, const Snapshot *snapshot, Findings *ret) {
    FOREACH (vulnerability, &snapshot->vulnerabilities) {
        Finding finding = {0};
        STRING_SET(finding.name, vulnerability->name);
        if (examine(policy, snapshot, vulnerability, &finding))
            add_finding(policy, snapshot, &finding, ret);
    }
    for (const Flaw *flaw = known_flaws; flaw < known_flaws + flaw_count; flaw++) {
        Finding finding = {0};
        if (snapshot_find(snapshot, flaw->name) || !flaw_likely_affects(flaw, &snapshot->cpu))
            continue;
        STRING_SET(finding.name, flaw->name);
        describe(&finding, FINDING_UNREPORTED, REMEDY_KERNEL,
                 "unreported: this CPU is likely affected, but the kernel is too old to say",
                 "install a newer kernel");
        add_finding(policy, snapshot, &finding, ret);
    }
    LIST_SORT(ret, compare_findings);
}

const Finding *findings_find(const Findings *findings, const char *name) {
    FOREACH (finding, findings)
        if (streq(finding->name, name))
            return finding;
    return NULL;
}

void policy_expiry_notes(const Policy *policy, const Snapshot *snapshot, Strings *ret) {
    FOREACH (waiver, &policy->waivers) {
        const int64_t days = waiver_days_left(waiver, snapshot->time_s);
        if (days <= WAIVER_NOTICE_DAYS && waiver_is_for(waiver, &snapshot->cpu))
            strings_add_owned(ret, string_format("The waiver for %s %s %s.", waiver->name,
                                                 days < 0 ? "expired on" : "expires after",
                                                 date_format(waiver->until_s).text));
    }
}

/* An approved parameter covers the parts that it switches, and no others that fell at the same time. */
static bool part_is_approved(const Policy *policy, const Snapshot *before, const Snapshot *after,
                             const Change *change, char *part) {
    Change only_this = *change;

    only_this.parts = (Strings){&part, 1};
    for (Control control = 0; control < CONTROL_COUNT; control++) {
        const Setting *setting = &after->settings.of[control];
        const bool covers_line = setting->stance == STANCE_OFF || !streq(controls[control].part, PART_MAIN) ||
                                 streq(part, PART_MAIN);
        if (change_concerns(&only_this, control) && covers_line && is_approved(policy, after, setting->by) &&
            setting->by->effect != EFFECT_IGNORED &&
            (change->late || setting_changed(before, after, control)))
            return true;
    }
    return false;
}

static bool microcode_is_approved(const Policy *policy, const Snapshot *before, const Snapshot *after) {
    return microcode_fell(&before->cpu, &after->cpu) &&
           (is_waived(policy, after, WAIVER_MICROCODE, CHANGE_MICROCODE) ||
            is_approved(policy, after, after->settings.of[CONTROL_MICROCODE].by));
}

/* Protections lean on each other. If all that differs was announced, so were its side effects. */
static bool all_is_approved(const Policy *policy, const Snapshot *before, const Snapshot *after) {
    const bool rollback = microcode_is_approved(policy, before, after);
    bool any = rollback;

    if (!snapshot_same_kernel(before, after) || (microcode_fell(&before->cpu, &after->cpu) && !rollback) ||
        (before->cpu.smt != after->cpu.smt && !setting_changed(before, after, CONTROL_SMT)))
        return false;
    for (Control control = 0; control < CONTROL_COUNT; control++) {
        if (!setting_changed(before, after, control))
            continue;
        /* A parameter that is gone was announced only if an approved one has taken its place. */
        const Parameter *gone = before->settings.of[control].by, *by = after->settings.of[control].by;
        FOREACH (other, &after->parameters)
            if (!by && gone && parameter_names_equal(other->name, gone->name))
                by = other;
        if (!is_approved(policy, after, by))
            return false;
        any = true;
    }
    return any;
}

void policy_approve(const Policy *policy, const Snapshot *before, const Snapshot *after, Diff *diff) {
    const bool wholly = all_is_approved(policy, before, after);

    FOREACH (change, &diff->changes) {
        if (change->kind < KIND_EXPOSED)
            continue;
        change->approved = change->parts.count > 0;
        FOREACH (part, &change->parts)
            change->approved &= part_is_approved(policy, before, after, change, *part);
        change->approved |=
            change_concerns(change, CONTROL_MICROCODE) && microcode_is_approved(policy, before, after);
        change->approved |= wholly && !change->late && !strings_contain(&change->parts, "eBPF") &&
                            !strings_contain(&change->parts, "module");
    }
}
