#include "boot/predict.h"

#include <sys/param.h>

#include "audit/effects.h"
#include "boot/bls.h"

#define NOT_LETTERS "0123456789.-_+~"

typedef struct BuildRule {
    const char *names; /* new and old */
    Control control;
    const char *technique; /* the one that needs it; NULL for any */
    bool is_the_code;      /* without it the code is missing; otherwise it only sets the default */
} BuildRule;

static const BuildRule build_rules[] = {
    {"CPU_MITIGATIONS SPECULATION_MITIGATIONS", CONTROL_ALL, NULL, true},
    {"MITIGATION_PAGE_TABLE_ISOLATION PAGE_TABLE_ISOLATION UNMAP_KERNEL_AT_EL0", CONTROL_PTI, NULL, true},
    {"MITIGATION_RETPOLINE RETPOLINE", CONTROL_V2, "retpolines", true},
    {"MITIGATION_IBRS_ENTRY CPU_IBRS_ENTRY", CONTROL_RETBLEED, "IBRS", true},
    {"MITIGATION_UNRET_ENTRY CPU_UNRET_ENTRY", CONTROL_RETBLEED, "return thunk", true},
    {"MITIGATION_CALL_DEPTH_TRACKING CALL_DEPTH_TRACKING", CONTROL_RETBLEED, "stuffing", true},
    {"MITIGATION_SPECTRE_BHI SPECTRE_BHI_ON MITIGATE_SPECTRE_BRANCH_HISTORY", CONTROL_BHI, NULL, true},
    {"MITIGATION_SRSO CPU_SRSO", CONTROL_SRSO, NULL, true},
    {"MITIGATION_RFDS", CONTROL_RFDS, NULL, true},
    {"MITIGATION_ITS", CONTROL_ITS, NULL, true},
    {"MITIGATION_TSA", CONTROL_TSA, NULL, true},
    {"MITIGATION_VMSCAPE", CONTROL_VMSCAPE, NULL, true},
    {"MITIGATION_SPECTRE_V1", CONTROL_V1},
    {"MITIGATION_SPECTRE_V2", CONTROL_V2},
    {"MITIGATION_SSB", CONTROL_SSB},
    {"MITIGATION_L1TF", CONTROL_L1TF},
    {"MITIGATION_MDS", CONTROL_MDS},
    {"MITIGATION_TAA", CONTROL_TAA},
    {"MITIGATION_MMIO_STALE_DATA", CONTROL_MMIO},
    {"MITIGATION_SRBDS", CONTROL_SRBDS},
    {"MITIGATION_GDS", CONTROL_GDS},
    {"MITIGATION_RETBLEED", CONTROL_RETBLEED},
};

bool build_option_matters(const char *name) {
    FOREACH_ROW (rule, build_rules)
        if (has_word(rule->names, name))
            return true;
    return false;
}

static Tristate is_built(const BuildOptions *build, const BuildRule *rule) {
    Tristate built = TRISTATE_UNKNOWN;

    FOREACH (line, &build->lines) {
        AUTO_FREE char *name = string_until(*line, "=");
        if (has_word(rule->names, name) && built != TRISTATE_YES)
            built = ends_with(*line, "=y") ? TRISTATE_YES : TRISTATE_NO;
    }
    return built;
}

typedef struct Forecast {
    const Snapshot *now;
    const BootEntry *entry;
    Snapshot next;     /* without status lines */
    Settings by_rules; /* the running boot's, by the same rules as the next one's */
    bool older_kernel;
    char *lacks[CONTROL_COUNT]; /* the build option for want of which it is off */
    Diff *diff;
} Forecast;

static Status status_of(const Forecast *forecast, Control control) {
    const Vulnerability *vulnerability = snapshot_find(forecast->now, controls[control].flaw);
    Status status;

    if (vulnerability)
        snapshot_known_status(forecast->now, vulnerability, &status);
    else
        status_parse("", NULL, &status);
    return status;
}

static bool next_kernel_lacks(const Forecast *forecast, const BuildRule *rule) {
    const Tristate next = is_built(&forecast->entry->next_build, rule),
                   running = is_built(&forecast->entry->running_build, rule);

    if (!forecast->entry->next_build.installed || running == TRISTATE_NO || next == TRISTATE_YES)
        return false;
    if (rule->technique && !streq(status_of(forecast, rule->control).parts[0].technique, rule->technique))
        return false;
    if (!rule->is_the_code)
        return next == TRISTATE_NO && !forecast->next.settings.of[rule->control].by;
    /* Kernels before 5.19 mitigate without the umbrella option. */
    return next == TRISTATE_NO ||
           (running == TRISTATE_YES && !(rule->control == CONTROL_ALL && forecast->older_kernel));
}

static void apply_build(Forecast *forecast) {
    FOREACH_ROW (rule, build_rules) {
        if (!next_kernel_lacks(forecast, rule))
            continue;
        for (Control control = 0; control < CONTROL_COUNT; control++)
            if (!forecast->lacks[control] &&
                (control == rule->control || (rule->control == CONTROL_ALL && controls[control].vectors)))
                forecast->lacks[control] =
                    string_format("CONFIG_%.*s", (int)strcspn(rule->names, " "), rule->names);
    }
}

static Stance stance_or_on(const Settings *settings, Control control) {
    return MAX(settings->of[control].stance, STANCE_ON);
}

static Stance next_stance(const Forecast *forecast, Control control) {
    return forecast->lacks[control] ? STANCE_OFF : stance_or_on(&forecast->next.settings, control);
}

static bool is_running(const Forecast *forecast, Control control) {
    const Seen seen = control_seen(forecast->now, control);

    return seen == SEEN_ON || seen == SEEN_NARROW;
}

static void foresee(const Forecast *forecast, const char *flaw, const char *part, Kind kind,
                    char *owned_after) {
    const Vulnerability *vulnerability = snapshot_find(forecast->now, flaw);
    AUTO_FREE char *after = owned_after;
    Change *change = NULL;

    FOREACH (earlier, &forecast->diff->changes)
        if (streq(earlier->name, flaw))
            change = earlier;
    if (!change)
        change =
            diff_add_change(forecast->diff, flaw, kind, vulnerability ? vulnerability->raw : NULL, after);
    if (kind > change->kind) {
        change->kind = kind;
        string_replace(&change->after, TAKE(after));
        strings_clear(&change->parts);
    }
    if (kind == change->kind)
        strings_add_once(&change->parts, part);
}

static bool verw_stays_on(const Forecast *forecast, Control control) {
    for (Control other = 0; controls[control].shares_verw && other < CONTROL_COUNT; other++)
        if (controls[other].shares_verw && is_running(forecast, other) &&
            next_stance(forecast, other) != STANCE_OFF)
            return true;
    return false;
}

static bool would_be_lost(const Forecast *forecast, Control control) {
    const Status status = status_of(forecast, control);
    const Stance next = next_stance(forecast, control);

    /* A switch that the running kernel passes over counts again only if something about it changes. */
    if (next == STANCE_ON ||
        (next <= stance_or_on(&forecast->by_rules, control) && !controls[control].shares_verw))
        return false;
    if (control == CONTROL_TSX)
        return streq(status.parts[0].technique, "no TSX") && forecast->now->cpu.smt == TRISTATE_YES;
    if (control == CONTROL_EBPF)
        return !status_part(&status, "eBPF") &&
               (starts_with(status.parts[0].technique, "eIBRS") ||
                (forecast->now->cpu.architecture == ARCHITECTURE_ARM && status_part(&status, "BHI")));
    if (next == STANCE_NARROW)
        return control_seen(forecast->now, control) == SEEN_ON;
    return is_running(forecast, control) && !verw_stays_on(forecast, control);
}

/* Whether the protection rests on a parameter that asks for more than the default, and that will be gone. */
static bool loses_hardening(const Forecast *forecast, Control control) {
    static const struct {
        Control control;
        Control shows_in;
        const char *values;
        const char *technique;
    } hardenings[] = {
        {CONTROL_SSB, CONTROL_SSB, "on", "SSBD"},
        {CONTROL_GDS, CONTROL_GDS, "force", "no AVX"},
        {CONTROL_V2, CONTROL_V2_USER, "on", "always-on"},
        {CONTROL_V2_USER, CONTROL_V2_USER, "on prctl,ibpb seccomp,ibpb", "always-on"},
        {CONTROL_RETBLEED, CONTROL_RETBLEED, "stuff", "stuffing"},
    };
    const Status status = status_of(forecast, control), v2 = status_of(forecast, CONTROL_V2);
    const Part *part = status_part(&status, controls[control].part);
    bool held = false, stays = false;

    FOREACH_ROW (row, hardenings) {
        const Parameter *now = forecast->now->settings.of[row->control].by,
                        *next = forecast->next.settings.of[row->control].by;
        if (row->shows_in != control || !part || !streq(part->technique, row->technique))
            continue;
        held |= now && has_word(row->values, now->value);
        stays |= next && has_word(row->values, next->value);
    }
    /* IBRS takes the place of stuffing, if the CPU has it. One that has shows IBPB too. */
    return held && !stays && !(control == CONTROL_RETBLEED && status_part(&v2, "IBPB"));
}

static void foresee_control(const Forecast *forecast, Control control) {
    const ControlInfo *info = &controls[control];
    const Parameter *by = forecast->next.settings.of[control].by,
                    *opener = control_opened_by(forecast->now, control);
    const char *technique = by ? control_expected_technique(control, by->value) : NULL;
    const char *subject = streq(info->part, PART_MAIN) ? "Protection" : info->part;
    const Stance next = next_stance(forecast, control);

    if (would_be_lost(forecast, control))
        foresee(
            forecast, info->flaw, info->part, KIND_WEAKENED,
            forecast->lacks[control]
                ? string_format("%s off: the kernel is built without %s", subject, forecast->lacks[control])
                : string_format("%s %s by %s", subject, next == STANCE_OFF ? "switched off" : "narrowed",
                                parameter_format(by).text));
    else if (loses_hardening(forecast, control))
        foresee(forecast, info->flaw, info->part, KIND_WEAKENED,
                string_format("%s back at the kernel's default", subject));
    else if (opener && next < stance_or_on(&forecast->by_rules, control))
        foresee(forecast, info->flaw, info->part, KIND_STRENGTHENED,
                string_format("%s no longer held back by %s", subject, parameter_format(opener).text));
    else if (technique && is_running(forecast, control) &&
             !parameters_contain(&forecast->now->parameters, by) &&
             !streq(technique, status_of(forecast, control).parts[0].technique))
        foresee(forecast, info->flaw, info->part, KIND_METHOD,
                string_format("%s asks for %s", parameter_format(by).text, technique));
}

static void foresee_smt(const Forecast *forecast) {
    const Snapshot *now = forecast->now;
    const bool held_off = forecast->by_rules.of[CONTROL_SMT].by,
               will_be_off = forecast->next.settings.of[CONTROL_SMT].by;
    const bool returns = held_off && !will_be_off && now->cpu.smt == TRISTATE_NO &&
                         !has_word("notsupported notimplemented", now->cpu.smt_control);

    FOREACH (vulnerability, &now->vulnerabilities) {
        Status status;
        snapshot_known_status(now, vulnerability, &status);
        const Part *smt = status_part(&status, "SMT");
        if (!smt || smt->traits & TRAIT_FIXED)
            continue;
        if (returns && smt->level == LEVEL_FULL)
            foresee(forecast, vulnerability->name, "SMT", KIND_WEAKENED, string_copy("SMT on again"));
        else if (!held_off && will_be_off && smt->level == LEVEL_OFF)
            foresee(forecast, vulnerability->name, "SMT", KIND_STRENGTHENED, string_copy("SMT off"));
    }
}

/* These two are certain to take something away, but what cannot be known before the boot. */
static void foresee_the_unnamed(const Forecast *forecast) {
    if (forecast->older_kernel)
        diff_add_change(forecast->diff, CHANGE_KERNEL, KIND_EXPOSED, forecast->now->host.kernel,
                        forecast->next.host.kernel);
    if (forecast->next.settings.of[CONTROL_MICROCODE].by && !forecast->by_rules.of[CONTROL_MICROCODE].by &&
        !forecast->now->cpu.hypervisor)
        diff_add_change(forecast->diff, CHANGE_MICROCODE, KIND_EXPOSED,
                        microcode_format(forecast->now->cpu.microcode).text, "the firmware's own revision");
}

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
                                               version_compare(release, than) < 0));
}

void next_boot_predict(const Snapshot *now, const BootEntry *entry, const Policy *policy, NextBoot *ret) {
    Forecast forecast = {
        .now = now, .entry = entry, .next = {.time_s = now->time_s, .cpu = now->cpu}, .diff = &ret->diff};
    Snapshot *next = &forecast.next;

    *ret = (NextBoot){entry};
    if (!entry->known)
        return;

    STRING_SET(next->host.kernel, or_else(entry->kernel, now->host.kernel));
    FOREACH (parameter, &entry->parameters)
        *LIST_ADD(&next->parameters) = *parameter;
    snapshot_complete(next);
    forecast.by_rules = settings_predict(&now->parameters, &now->cpu, kernel_version(now->host.kernel));
    forecast.older_kernel = is_older(next->host.kernel, now->host.kernel);
    apply_build(&forecast);

    const bool same =
        snapshot_same_kernel(now, next) && parameters_equal(&now->parameters, &next->parameters);
    for (Control control = 0; control < CONTROL_COUNT; control++)
        if (controls[control].flaw && (!same || forecast.lacks[control]))
            foresee_control(&forecast, control);
    foresee_smt(&forecast);
    foresee_the_unnamed(&forecast);
    diff_sort_changes(&ret->diff);
    diff_find_causes(&ret->diff, now, next);
    policy_approve(policy, now, next, &ret->diff);

    ret->parameters = TAKE(next->parameters);
    FOREACH_ROW (option, forecast.lacks)
        free(*option);
}

void next_boot_clear(NextBoot *next) {
    parameters_clear(&next->parameters);
    diff_clear(&next->diff);
}

bool next_boot_is_weaker(const NextBoot *next) {
    return diff_severity(&next->diff) >= SEVERITY_WARNING;
}

void next_boot_to_json(const NextBoot *next, Json *object) {
    boot_entry_name_to_json(next->entry, object);
    parameters_to_json(&next->parameters, json_put_array(object, "parameters"));
    diff_to_json(&next->diff, object);
}
