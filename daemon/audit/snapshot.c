#include "audit/snapshot.h"

#include "audit/effects.h"

/* Some captures lack /proc/cpuinfo, but these words appear on one architecture only. */
static const struct {
    const char *word;
    Architecture architecture;
} architecture_hints[] = {
    {"swapgs", ARCHITECTURE_X86},        {"etpoline", ARCHITECTURE_X86},
    {"STIBP", ARCHITECTURE_X86},         {"IBRS", ARCHITECTURE_X86},
    {"PTE Inversion", ARCHITECTURE_X86}, {"CPU buffers", ARCHITECTURE_X86},
    {"CSV2", ARCHITECTURE_ARM},          {"predictor hardening", ARCHITECTURE_ARM},
    {"RFI Flush", ARCHITECTURE_POWERPC}, {"ori31", ARCHITECTURE_POWERPC},
    {"etokens", ARCHITECTURE_S390},      {"trampolines", ARCHITECTURE_S390},
};

void snapshot_clear(Snapshot *snapshot) {
    FOREACH (vulnerability, &snapshot->vulnerabilities) {
        free(vulnerability->raw);
        free(vulnerability->problem);
        free(vulnerability->last_known);
    }
    LIST_CLEAR(&snapshot->vulnerabilities);
    parameters_clear(&snapshot->parameters);
    *snapshot = (Snapshot){0};
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Vulnerability *)a)->name, ((const Vulnerability *)b)->name);
}

void snapshot_complete(Snapshot *snapshot) {
    LIST_SORT(&snapshot->vulnerabilities, compare_names);
    FOREACH (vulnerability, &snapshot->vulnerabilities)
        FOREACH_ROW (hint, architecture_hints)
            if (snapshot->cpu.architecture == ARCHITECTURE_UNKNOWN &&
                strstr(or_empty(vulnerability->raw), hint->word))
                snapshot->cpu.architecture = hint->architecture;
    parameters_judge(snapshot);
}

const Vulnerability *snapshot_find(const Snapshot *snapshot, const char *name) {
    FOREACH (vulnerability, &snapshot->vulnerabilities)
        if (streq(vulnerability->name, name))
            return vulnerability;
    return NULL;
}

Verdict vulnerability_verdict(const Vulnerability *vulnerability) {
    Status status;

    status_parse(vulnerability->name, vulnerability->raw, &status);
    return status.verdict;
}

static bool misreports_idle_kvm(const Snapshot *snapshot) {
    return kernel_version(snapshot->host.kernel) < KERNEL_VERSION_OF(5, 7, 17);
}

/* Old kernels say "KVM: Vulnerable" whenever KVM is not loaded, which l1tf's line gives away. */
static void parse_in_context(const Snapshot *snapshot, const Vulnerability *vulnerability, Status *ret) {
    const Vulnerability *l1tf = snapshot_find(snapshot, "l1tf");
    Status l1tf_status;

    status_parse(vulnerability->name, vulnerability->raw, ret);
    if (!l1tf || !(ret->parts[0].traits & TRAIT_KVM) || ret->verdict != VERDICT_VULNERABLE ||
        !misreports_idle_kvm(snapshot))
        return;
    status_parse(l1tf->name, l1tf->raw, &l1tf_status);
    if (l1tf_status.verdict == VERDICT_MITIGATED && !status_part(&l1tf_status, "VMX")) {
        ret->parts[0] = (Part){.name = PART_MAIN, .level = LEVEL_HIDDEN, .traits = TRAIT_KVM};
        ret->verdict = VERDICT_MITIGATED;
    }
}

void snapshot_known_status(const Snapshot *snapshot, const Vulnerability *vulnerability, Status *ret) {
    Status earlier;

    parse_in_context(snapshot, vulnerability, ret);
    if (!vulnerability->last_known)
        return;
    status_parse(vulnerability->name, vulnerability->last_known, &earlier);
    if (!ret->understood) {
        *ret = earlier;
        return;
    }
    /* SMT may have been switched since. */
    for (Part *part = earlier.parts; part < earlier.parts + earlier.part_count; part++)
        if (streq(part->name, "SMT") &&
            snapshot->cpu.smt == (part->level == LEVEL_OFF ? TRISTATE_NO : TRISTATE_YES))
            part->level = LEVEL_HIDDEN;
    status_inherit(ret, &earlier);
}

/* Once the reason for a gap has gone, remembering the gap would keep it open until KVM next runs. */
static bool gap_is_over(const Snapshot *snapshot, const Snapshot *earlier, const char *flaw,
                        const Status *known) {
    const Part *flush = status_part(known, "VMX");
    bool was_off = false, is_off = false;

    for (Control control = 0; control < CONTROL_COUNT; control++)
        if (streq(controls[control].flaw, flaw)) {
            was_off |= earlier->settings.of[control].stance == STANCE_OFF;
            is_off |= snapshot->settings.of[control].stance == STANCE_OFF;
        }
    return (flush ? flush : known->parts)->level == LEVEL_OFF && !is_off &&
           (was_off || (!flush && misreports_idle_kvm(earlier) && !misreports_idle_kvm(snapshot)));
}

void snapshot_remember(Snapshot *snapshot, const Snapshot *earlier) {
    /* A kernel does not forget every flaw at once: /sys is not mounted. */
    if (snapshot->vulnerabilities.count == 0 &&
        (snapshot_same_kernel(snapshot, earlier) || !snapshot->host.kernel[0]))
        FOREACH (old, &earlier->vulnerabilities) {
            Vulnerability *vulnerability = LIST_ADD(&snapshot->vulnerabilities);
            STRING_SET(vulnerability->name, old->name);
            vulnerability->problem = string_copy("the kernel's vulnerabilities folder is missing or empty");
        }

    FOREACH (vulnerability, &snapshot->vulnerabilities) {
        const Vulnerability *old = snapshot_find(earlier, vulnerability->name);
        Status now, known;

        if (!old || vulnerability->last_known)
            continue;
        parse_in_context(snapshot, vulnerability, &now);
        snapshot_known_status(earlier, old, &known);
        if (now.understood
                ? status_lacks_kvm_parts(&now, &known) && !gap_is_over(snapshot, earlier, old->name, &known)
                : known.understood)
            vulnerability->last_known = string_copy(or_else(old->last_known, old->raw));
    }
    parameters_judge(snapshot);
}

bool snapshot_same_machine(const Snapshot *a, const Snapshot *b) {
    return texts_agree(a->host.machine_id, b->host.machine_id) && cpu_may_be_same(&a->cpu, &b->cpu);
}

bool snapshot_same_kernel(const Snapshot *a, const Snapshot *b) {
    return texts_agree(a->host.kernel, b->host.kernel) && texts_agree(a->host.build, b->host.build);
}

bool snapshot_same_boot(const Snapshot *a, const Snapshot *b) {
    return a->host.boot_id[0] && streq(a->host.boot_id, b->host.boot_id) && snapshot_same_kernel(a, b) &&
           parameters_equal(&a->parameters, &b->parameters);
}
