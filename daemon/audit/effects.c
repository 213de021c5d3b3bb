#include "audit/effects.h"

#include <stdio.h>

#define CONCLUDE(parameter, result, ...) \
    ((parameter)->effect = (result),     \
     (void)snprintf((parameter)->reason, sizeof(parameter)->reason, __VA_ARGS__))

static bool read_status(const Snapshot *snapshot, Control control, Status *ret) {
    const Vulnerability *vulnerability = snapshot_find(snapshot, controls[control].flaw);

    if (vulnerability)
        snapshot_known_status(snapshot, vulnerability, ret);
    return vulnerability != NULL;
}

Seen control_seen(const Snapshot *snapshot, Control control) {
    Status status;

    if (!controls[control].flaw || snapshot->vulnerabilities.count == 0)
        return SEEN_NOTHING;
    if (!read_status(snapshot, control, &status))
        return SEEN_ABSENT;
    if (status.verdict == VERDICT_NOT_AFFECTED)
        return SEEN_UNAFFECTED;

    const Part *part = status_part(&status, controls[control].part);
    if (!part && control == CONTROL_V1)
        part = &status.parts[0];
    if (!part)
        return control == CONTROL_BHI && !status.hides_parts && status.understood ? SEEN_ABSENT
                                                                                  : SEEN_NOTHING;
    if (part->level == LEVEL_UNAFFECTED)
        return SEEN_UNAFFECTED;
    if (part->level == LEVEL_HIDDEN || part->traits & TRAIT_FIXED)
        return SEEN_NOTHING;
    /* Safe RET is the only one of these that would run without the microcode. */
    if (part->level == LEVEL_OFF)
        return status.no_microcode && control != CONTROL_SRSO ? SEEN_NOTHING : SEEN_OFF;
    const bool open_by_choice =
        part->traits & TRAIT_GAP && !status.no_microcode && !status_part(&status, "eBPF");
    return part->level == LEVEL_NARROW || open_by_choice ? SEEN_NARROW : SEEN_ON;
}

static bool is_running(Seen seen) {
    return seen == SEEN_ON || seen == SEEN_NARROW;
}

/* The state of mitigations= shows in the first protection that has no parameter of its own. */
static Seen umbrella_seen(const Seen seen[CONTROL_COUNT], const Reading *const winners[CONTROL_COUNT]) {
    for (Control control = CONTROL_V2; control <= CONTROL_SSB; control++) {
        const bool has_own = winners[control] || (controls[control].follows_v2 && winners[CONTROL_V2]);
        if (!has_own && (seen[control] == SEEN_OFF || is_running(seen[control])))
            return seen[control] == SEEN_OFF ? SEEN_OFF : SEEN_ON;
    }
    return SEEN_NOTHING;
}

static bool contradicts(const Reading *reading, Seen seen) {
    if (controls[reading->known->control].indirect)
        return false;
    if (reading->stance == STANCE_NARROW)
        return seen == SEEN_ON && reading->known->control != CONTROL_ALL;
    return reading->stance == STANCE_OFF ? is_running(seen) : seen == SEEN_OFF;
}

/* If the lines contradict the expected winner and agree with a rival, the rival won. */
static const Reading *winner_by_lines(const Readings *readings, const Reading *expected, Seen seen) {
    if (!expected || !contradicts(expected, seen))
        return expected;
    for (size_t i = readings->count; i-- > 0;) {
        const Reading *rival = &readings->items[i];
        if (rival->accepted && rival->known->control == expected->known->control && !contradicts(rival, seen))
            return rival;
    }
    return expected;
}

typedef struct Judge {
    Snapshot *snapshot;
    int version;
    Readings readings;
    const Reading *winners[CONTROL_COUNT];
    Seen seen[CONTROL_COUNT];
} Judge;

static void resolve(Judge *judge) {
    Settings *settings = &judge->snapshot->settings;

    for (Control control = 0; control < CONTROL_COUNT; control++)
        judge->winners[control] = readings_winner(&judge->readings, control, judge->version);
    judge->seen[CONTROL_ALL] = umbrella_seen(judge->seen, judge->winners);
    for (Control control = 0; control < CONTROL_COUNT; control++)
        judge->winners[control] =
            winner_by_lines(&judge->readings, judge->winners[control], judge->seen[control]);

    /* An umbrella that the kernel did not take implies nothing. */
    const Reading *umbrella = judge->winners[CONTROL_ALL];
    const Reading *effective[CONTROL_COUNT];
    memcpy(effective, judge->winners, sizeof effective);
    for (Control control = CONTROL_ALL; control <= CONTROL_V2; control++)
        if (effective[control] && effective[control]->stance == STANCE_OFF &&
            is_running(judge->seen[control]))
            effective[control] = NULL;
    *settings = settings_resolve(effective, &judge->readings, &judge->snapshot->cpu, judge->version);

    for (Control control = 0; control < CONTROL_COUNT; control++) {
        const Reading *own = judge->winners[control];
        if (!own || own->stance == STANCE_OFF || control == CONTROL_ALL)
            continue;
        if (is_running(judge->seen[control]))
            settings->of[control] = (Setting){own->stance, own->parameter};
        else if (judge->seen[control] == SEEN_OFF && controls[control].vectors &&
                 settings->of[CONTROL_ALL].stance == STANCE_OFF)
            settings->of[control] = (Setting){STANCE_OFF, umbrella->parameter};
    }
}

/* A parameter that this version should have missed, but that alone explains what the line shows. */
static bool accept_by_lines(Judge *judge) {
    bool changed = false;

    FOREACH (reading, &judge->readings) {
        if (reading->accepted || !reading->depends_on_version || reading->stance != STANCE_OFF)
            continue;
        const Control control = reading->known->control;
        if (judge->seen[control] == SEEN_OFF && control != CONTROL_SSB &&
            judge->snapshot->settings.of[control].stance != STANCE_OFF)
            changed = reading->accepted = true;
    }
    return changed;
}

static const char *other_verw_user(const Judge *judge, Control control) {
    for (Control other = 0; controls[control].shares_verw && other < CONTROL_COUNT; other++)
        if (controls[other].shares_verw && is_running(judge->seen[other]) &&
            judge->snapshot->settings.of[other].stance != STANCE_OFF)
            return controls[other].flaw;
    return NULL;
}

static bool shows_other_technique(const Judge *judge, const Reading *reading) {
    const char *expected = control_expected_technique(reading->known->control, reading->parameter->value);
    Status status;

    return expected && is_running(judge->seen[reading->known->control]) &&
           read_status(judge->snapshot, reading->known->control, &status) &&
           !(status.parts[0].traits & TRAIT_FOREIGN) && !streq(status.parts[0].technique, expected);
}

static bool cpu_is_unaffected(const Judge *judge, Control control) {
    if (control == CONTROL_SMT)
        return has_word("notsupported notimplemented", judge->snapshot->cpu.smt_control);
    if (control != CONTROL_ALL)
        return judge->seen[control] == SEEN_UNAFFECTED;
    FOREACH (vulnerability, &judge->snapshot->vulnerabilities)
        if (vulnerability_verdict(vulnerability) != VERDICT_NOT_AFFECTED)
            return false;
    return judge->snapshot->vulnerabilities.count > 0;
}

static void judge_one(const Judge *judge, const Reading *reading, Parameter *parameter) {
    if (!reading->accepted) {
        CONCLUDE(parameter, EFFECT_IGNORED, "%s", reading->rejection);
        return;
    }

    const Control control = reading->known->control;
    const Setting *setting = &judge->snapshot->settings.of[control];
    const Seen seen = judge->seen[control];
    const bool outranked = setting->by && setting->by != parameter && control != CONTROL_CPUID;
    const bool agrees = outranked && setting->stance == reading->stance &&
                        (reading->stance == STANCE_OFF || control == CONTROL_SMT ||
                         streq(setting->by->value, parameter->value));
    const char *verw_user = other_verw_user(judge, control);

    if (seen == SEEN_ABSENT && !controls[control].indirect)
        CONCLUDE(parameter, EFFECT_IGNORED, "this kernel does not know the protection that it switches");
    else if (agrees)
        CONCLUDE(parameter, EFFECT_REDUNDANT, "%.150s already implies it",
                 parameter_format(setting->by).text);
    else if (outranked)
        CONCLUDE(parameter, EFFECT_OVERRIDDEN, "%.150s wins", parameter_format(setting->by).text);
    else if (cpu_is_unaffected(judge, control))
        CONCLUDE(parameter, EFFECT_REDUNDANT,
                 control == CONTROL_SMT ? "this CPU has no SMT" : "this CPU is not affected");
    else if (contradicts(reading, seen) && verw_user && reading->stance == STANCE_OFF)
        CONCLUDE(parameter, EFFECT_OVERRIDDEN, "%s keeps the shared buffer clearing on", verw_user);
    else if (contradicts(reading, seen) || shows_other_technique(judge, reading))
        CONCLUDE(parameter, EFFECT_IGNORED, "it did not take: the kernel reports another state");
    else
        CONCLUDE(parameter, EFFECT_APPLIED, "%s", "");
}

void parameters_judge(Snapshot *snapshot) {
    Judge judge = {.snapshot = snapshot, .version = kernel_version(snapshot->host.kernel)};

    snapshot->settings = (Settings){0};
    if (snapshot->parameters.count == 0)
        return;
    for (Control control = 0; control < CONTROL_COUNT; control++)
        judge.seen[control] = control_seen(snapshot, control);
    readings_make(&snapshot->parameters, &snapshot->cpu, judge.version, &judge.readings);
    resolve(&judge);
    if (accept_by_lines(&judge))
        resolve(&judge);
    for (size_t i = 0; i < judge.readings.count; i++)
        judge_one(&judge, &judge.readings.items[i], &snapshot->parameters.items[i]);
    readings_clear(&judge.readings);
}

const Parameter *control_opened_by(const Snapshot *snapshot, Control control) {
    const Setting *setting = &snapshot->settings.of[control];

    if (!setting->by || setting->stance == STANCE_ON || setting->by->effect == EFFECT_IGNORED)
        return NULL;

    const Seen seen = control_seen(snapshot, control);
    const bool narrowed = setting->stance == STANCE_NARROW || control == CONTROL_BHI;
    return seen == SEEN_OFF || (seen == SEEN_NARROW && narrowed) ? setting->by : NULL;
}
