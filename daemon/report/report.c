#include "report/report.h"

#include "assess/predict.h"
#include "boot/loader.h"

void report_clear(Report *report) {
    findings_clear(&report->findings);
    strings_clear(&report->expiry_notes);
    strings_clear(&report->troubles.with_files);
    estimate_clear(&report->estimate);
    next_boot_clear(&report->next_boot);
}

static BootEditor editor_of(const BootEntry *entry) {
    const char *distribution = entry->microcode.distribution;

    if (!streq(entry->loader, LOADER_GRUB) || has_word(distribution, "ostree"))
        return EDITOR_UNKNOWN;
    if (has_word(distribution, "fedora") || has_word(distribution, "rhel"))
        return EDITOR_GRUBBY;
    return has_word(distribution, "debian") || has_word(distribution, "ubuntu") ? EDITOR_UPDATE_GRUB
                                                                                : EDITOR_UNKNOWN;
}

static void find_with_remedies(const Report *report, const Policy *policy, Findings *ret) {
    const BootEntry *entry = report->next_boot.entry;
    const Assessment *next = &report->next_boot.predicted;

    policy_findings(policy, report->assessment, ret);
    remedies_refine(&(RemedyEvidence){report->assessment,
                                      entry->known && prediction_is_certain(next) ? next : NULL,
                                      &entry->running_build, &entry->next_build, &entry->installed_kernels,
                                      report->good_kernels, &report->microcode, editor_of(entry)},
                    ret);
}

void report_strictest_findings(const Report *report, Findings *ret) {
    find_with_remedies(report, &(Policy){.minimum = VERDICT_MITIGATED}, ret);
}

void report_complete(Report *report, const Baselines *baselines, const Rounds *rounds,
                     const BootEntry *boot_entry) {
    next_boot_predict(report->assessment, boot_entry, report->policy,
                      &(KernelPast){report->good_kernels, report->kernel_updates}, &report->next_boot);
    report->microcode = microcode_status_of(report->assessment, &boot_entry->microcode,
                                            boot_entry->known ? &report->next_boot.predicted : NULL);
    find_with_remedies(report, report->policy, &report->findings);
    microcode_add_finding(&report->microcode, report->assessment, report->policy, &report->findings);
    waivers_expiry_notes(&report->policy->waivers, &report->assessment->snapshot, &report->expiry_notes);
    estimate_make(report->assessment, baselines, rounds, &report->estimate);
}

const char *report_waiting_kernel(const Report *report) {
    const BootEntry *entry = report->next_boot.entry;

    return entry->known && !streq(entry->kernel, report->assessment->snapshot.host.kernel) ? entry->kernel
                                                                                           : "";
}
