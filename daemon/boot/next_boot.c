#include "boot/next_boot.h"

#include "assess/assessment_json.h"
#include "assess/predict.h"
#include "audit/approval.h"
#include "audit/compare.h"
#include "audit/microcode.h"
#include "boot/entry_order.h"

#define NOT_LETTERS "0123456789.-_+~"

static bool same_flavour(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, NOT_LETTERS);
        b += strspn(b, NOT_LETTERS);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

/* Each flavour, "-generic" or "-oem", counts its builds in its own way. */
static bool is_older(const char *release, const char *than) {
    const int version = kernel_version(release), other = kernel_version(than);

    return version > 0 && (version < other || (version == other && same_flavour(release, than) &&
                                               systemd_version_compare(release, than) < 0));
}

void next_boot_predict(const Assessment *now, const BootEntry *entry, const Policy *policy, NextBoot *ret) {
    const Snapshot *running = &now->snapshot;
    const BootPlan plan = {entry->kernel, &entry->parameters, &entry->next_build, &entry->running_build,
                           is_older(entry->kernel, running->host.kernel)};

    *ret = (NextBoot){entry};
    if (!entry->known)
        return;
    ret->predicted = assessment_predict(now, &plan);

    /* These two are certain to take something away, but what cannot be known before the boot. */
    if (plan.is_older_kernel)
        diff_add_change(&ret->diff, CHANGE_KERNEL, KIND_EXPOSED, running->host.kernel, entry->kernel);
    const bool loses_loader = prediction_loses_microcode(now, &ret->predicted);
    if (loses_loader)
        diff_add_change(&ret->diff, CHANGE_MICROCODE, KIND_EXPOSED,
                        microcode_format(running->cpu.microcode).text, "the firmware's own revision");
    assessments_compare(now, &ret->predicted, &ret->diff);
    waivers_approve(&policy->waivers, now, &ret->predicted, &ret->diff);
    ret->microcode_falls =
        !loses_loader && microcode_foresee_fall(now, &entry->microcode, policy, &ret->diff);
}

void next_boot_clear(NextBoot *next) {
    assessment_clear(&next->predicted);
    diff_clear(&next->diff);
}

bool next_boot_is_weaker(const NextBoot *next) {
    return diff_severity(&next->diff) >= SEVERITY_WARNING;
}

void next_boot_to_json(const NextBoot *next, Json *object) {
    boot_entry_name_to_json(next->entry, object);
    effects_to_json(&next->predicted, json_put_array(object, "parameters"));
    diff_to_json(&next->diff, object);
}
