#include "boot/next_boot.h"

#include <sys/param.h>

#include "assess/assessment_json.h"
#include "assess/predict.h"
#include "audit/approval.h"
#include "audit/compare.h"
#include "audit/microcode.h"
#include "boot/entry_order.h"

#define DOUBTS_NAMED ((size_t)3)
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

/* Doubt about one parameter is no reason to keep quiet about what another takes away. */
static bool is_worth_telling(const Assessment *predicted, const Change *change) {
    const AssessedFlaw *flaw = assessment_flaw(predicted, change->name);

    if (prediction_is_certain(predicted))
        return change->kind != KIND_REWORDED;
    return kind_severity(change->kind) >= SEVERITY_WARNING &&
           (!flaw || !flaw->is_in_doubt || flaw->openings.count > 0 || flaw->lacked_option);
}

/* A parameter may switch off what the next kernel is built without anyway, and so hide that. */
static void note_options_behind_parameters(const Assessment *now, BootPlan plan, Assessment *predicted) {
    if (!plan.build->installed || parameters_equal(plan.parameters, &now->snapshot.parameters))
        return;
    plan.parameters = &now->snapshot.parameters;

    AUTO_ASSESSMENT Assessment by_kernel = assessment_predict(now, &plan);
    FOREACH (flaw, &predicted->flaws) {
        const AssessedFlaw *alone = assessment_flaw(&by_kernel, flaw->name);
        if (!flaw->lacked_option && flaw->openings.count > 0 && alone && alone->origin == FLAW_PREDICTED)
            flaw->lacked_option = alone->lacked_option;
    }
}

void next_boot_predict(const Assessment *now, const BootEntry *entry, const Policy *policy, NextBoot *ret) {
    const Snapshot *running = &now->snapshot;
    const BootPlan plan = {entry->kernel, &entry->parameters, &entry->next_build, &entry->running_build};

    *ret = (NextBoot){entry};
    if (!entry->known)
        return;
    ret->predicted = assessment_predict(now, &plan);
    note_options_behind_parameters(now, plan, &ret->predicted);
    FOREACH (word, &entry->unknown_switches)
        strings_add_owned(&ret->predicted.doubts,
                          string_format("%s seems to switch a flaw that mitaudit does not know", *word));

    /* These two are certain to take something away, but what cannot be known before the boot. */
    if (is_older(entry->kernel, running->host.kernel))
        diff_add_change(&ret->diff, CHANGE_KERNEL, KIND_EXPOSED, running->host.kernel, entry->kernel);
    const bool loses_loader = prediction_loses_microcode(now, &ret->predicted);
    if (loses_loader)
        diff_add_change(&ret->diff, CHANGE_MICROCODE, KIND_EXPOSED,
                        microcode_format(running->cpu.microcode).text, "the firmware's own revision");
    assessments_compare(now, &ret->predicted, &ret->diff);
    for (size_t i = ret->diff.changes.count; i-- > 0;)
        if (!is_worth_telling(&ret->predicted, &ret->diff.changes.items[i]))
            diff_remove_change(&ret->diff, i);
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

bool next_boot_is_known(const NextBoot *next) {
    return next->entry->known && (prediction_is_certain(&next->predicted) || next_boot_is_weaker(next));
}

char *next_boot_doubts(const NextBoot *next) {
    const Strings *doubts = &next->predicted.doubts;
    const Strings first = {doubts->items, MIN(doubts->count, DOUBTS_NAMED)};
    AUTO_FREE char *named = strings_join(&first, "; ");

    return doubts->count > first.count ? string_format("%s; and %zu more", named, doubts->count - first.count)
                                       : TAKE(named);
}

void next_boot_to_json(const NextBoot *next, Json *object) {
    boot_entry_name_to_json(next->entry, object);
    /* Whoever reads only "known" must not take doubt for an all-clear. */
    if (next->entry->known && !next_boot_is_known(next)) {
        AUTO_FREE char *reason = next_boot_doubts(next);
        json_put_bool(object, "known", false);
        json_put_string(object, "reason", reason);
    }
    json_put_bool(object, "certain", next->entry->known && prediction_is_certain(&next->predicted));
    json_put_strings(object, "doubts", &next->predicted.doubts);
    effects_to_json(&next->predicted, json_put_array(object, "parameters"));
    diff_to_json(&next->diff, object);
}
