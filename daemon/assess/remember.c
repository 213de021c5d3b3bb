#include "assess/remember.h"

#include "status/status.h"

void remember_files(Snapshot *snapshot, const Snapshot *earlier) {
    /* A kernel does not forget every flaw at once: /sys is not mounted. */
    if (snapshot->vulnerabilities.count > 0 ||
        (snapshot->host.kernel[0] && !snapshot_same_kernel(snapshot, earlier)))
        return;
    FOREACH (old, &earlier->vulnerabilities) {
        Vulnerability *vulnerability = LIST_ADD(&snapshot->vulnerabilities);
        STRING_SET(vulnerability->name, old->name);
        vulnerability->problem = string_copy("the kernel's vulnerabilities folder is missing or empty");
    }
}

static bool misreports_idle_kvm(const Assessment *assessment) {
    return kernel_version(assessment->snapshot.host.kernel) < KERNEL_VERSION_OF(5, 7, 17);
}

/* Old kernels say "KVM: Vulnerable" whenever KVM is not loaded, which l1tf's line gives away. */
static void discount_idle_kvm(Assessment *assessment) {
    const AssessedFlaw *l1tf = assessment_flaw_of(assessment, PROTECTION_L1TF);

    if (!misreports_idle_kvm(assessment) || !l1tf || l1tf->verdict != VERDICT_MITIGATED ||
        status_part(&l1tf->status, PART_VMX))
        return;
    FOREACH_REPORTED (flaw, assessment)
        if (status_main(&flaw->status)->traits & TRAIT_KVM && flaw->verdict == VERDICT_VULNERABLE) {
            *status_main(&flaw->status) =
                (Part){.name = PART_MAIN, .level = LEVEL_UNKNOWN, .traits = TRAIT_KVM};
            flaw->status.verdict = VERDICT_MITIGATED;
        }
}

static bool is_missing_kvm_part(const Status *status, const Part *earlier) {
    const Part *part = status_part(status, earlier->name);

    return earlier->traits & TRAIT_KVM && earlier->level != LEVEL_UNKNOWN && status_has_parts(status) &&
           (!part || part->level == LEVEL_UNKNOWN);
}

static void fill_in(const Assessment *assessment, AssessedFlaw *flaw, const char *last_known) {
    AUTO_STATUS Status earlier = status_parse(assessment->knowledge, flaw->info, last_known);

    flaw->last_known = last_known;
    if (!flaw->readable) {
        status_clear(&flaw->status);
        flaw->status = TAKE(earlier);
        return;
    }
    FOREACH (part, &earlier.parts) {
        const Tristate smt_then = part->level == LEVEL_OFF ? TRISTATE_YES : TRISTATE_NO;
        const Tristate smt_now = assessment->snapshot.cpu.smt;
        const bool smt_has_switched =
            streq(part->name, PART_SMT) && smt_now != TRISTATE_UNKNOWN && smt_now != smt_then;
        if (!smt_has_switched && is_missing_kvm_part(&flaw->status, part)) {
            status_set_part(&flaw->status, part);
            status_rejudge(&flaw->status);
            flaw->verdict = flaw->status.verdict;
        }
    }
}

void remember_stored_lines(Assessment *assessment) {
    discount_idle_kvm(assessment);
    FOREACH (vulnerability, &assessment->snapshot.vulnerabilities)
        if (vulnerability->last_known)
            fill_in(assessment, assessment_flaw(assessment, vulnerability->name), vulnerability->last_known);
}

static bool is_switched_off(const Assessment *assessment, const Flaw *flaw) {
    FOREACH_PROTECTION (id, assessment->knowledge)
        if (protection_shows_in(assessment->knowledge, id, flaw) &&
            assessment->kernel.of[id].level == LEVEL_OFF)
            return true;
    return false;
}

/* Once the reason for a gap has gone, remembering the gap would keep it open until KVM next runs. */
static bool gap_is_over(const Assessment *now, const Assessment *earlier, const AssessedFlaw *old) {
    const Part *flush = status_part(&old->status, PART_VMX);
    const bool was_misreported = !flush && misreports_idle_kvm(earlier) && !misreports_idle_kvm(now);

    return (flush ? flush : status_main(&old->status))->level == LEVEL_OFF &&
           !is_switched_off(now, old->info) && (is_switched_off(earlier, old->info) || was_misreported);
}

static bool says_less(const Assessment *now, const AssessedFlaw *flaw, const Assessment *earlier,
                      const AssessedFlaw *old) {
    if (!flaw->readable)
        return old->status.understood;
    FOREACH (part, &old->status.parts)
        if (is_missing_kvm_part(&flaw->status, part))
            return !gap_is_over(now, earlier, old);
    return false;
}

bool remember_earlier_lines(Assessment *assessment, const Assessment *earlier) {
    bool any = false;

    FOREACH (vulnerability, &assessment->snapshot.vulnerabilities) {
        const AssessedFlaw *old = assessment_reported(earlier, vulnerability->name);
        AssessedFlaw *flaw = assessment_flaw(assessment, vulnerability->name);
        if (!old || vulnerability->last_known || !says_less(assessment, flaw, earlier, old))
            continue;
        vulnerability->last_known = string_copy(or_else(old->last_known, old->line));
        fill_in(assessment, flaw, vulnerability->last_known);
        any = true;
    }
    return any;
}
