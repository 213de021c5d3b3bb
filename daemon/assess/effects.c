#include "assess/effects.h"

#include <stdio.h>

#define CONCLUDE(ret, result, ...) \
    ((ret)->effect = (result), (void)snprintf((ret)->reason, sizeof(ret)->reason, __VA_ARGS__))

Seen protection_seen_in(const Knowledge *knowledge, ProtectionId id, const AssessedFlaw *flaw) {
    const Status *status = &flaw->status;
    const Part *part = status_part(status, knowledge_protection(knowledge, id)->part);

    if (status->verdict == VERDICT_NOT_AFFECTED)
        return SEEN_UNAFFECTED;
    /* Older kernels and other architectures have no swapgs part, and the main one tells instead. */
    if (!part && id == PROTECTION_SPECTRE_V1)
        part = status_main(status);
    if (!part)
        return id == PROTECTION_BHI && !status->hides_parts && status->understood ? SEEN_ABSENT
                                                                                  : SEEN_NOTHING;
    if (part->level == LEVEL_UNAFFECTED)
        return SEEN_UNAFFECTED;
    if (part->level == LEVEL_HIDDEN || part->traits & TRAIT_FIXED)
        return SEEN_NOTHING;
    /* Safe RET is the only one of these that would run without the microcode. */
    if (part->level == LEVEL_OFF)
        return status->no_microcode && id != PROTECTION_SRSO ? SEEN_NOTHING : SEEN_OFF;
    const bool open_by_choice = part_is_gap(part) && !status->no_microcode && !status_part(status, PART_EBPF);
    return part->level == LEVEL_NARROW || open_by_choice ? SEEN_NARROW : SEEN_ON;
}

Seen protection_seen(const Assessment *assessment, ProtectionId id) {
    const Flaw *info = knowledge_protection(assessment->knowledge, id)->flaw;
    const AssessedFlaw *flaw = assessment_flaw_of(assessment, id);

    if (!info || !info->has_file || assessment->snapshot.vulnerabilities.count == 0)
        return SEEN_NOTHING;
    return flaw ? protection_seen_in(assessment->knowledge, id, flaw) : SEEN_ABSENT;
}

typedef struct Judge {
    const Knowledge *knowledge;
    Assessment *assessment;
    int version;
    Readings readings;
    const Reading *winners[PROTECTION_LIMIT];
    Seen seen[PROTECTION_LIMIT];
} Judge;

/* The state of mitigations= shows in the first protection that has no parameter of its own. */
static Seen umbrella_seen(const Judge *judge) {
    /* On x86 these are never off for lack of microcode alone. Elsewhere the firmware may be at fault. */
    static const ProtectionId witnesses[] = {PROTECTION_SPECTRE_V2, PROTECTION_SPECTRE_V1, PROTECTION_PTI,
                                             PROTECTION_BHI, PROTECTION_MDS};
    const bool is_x86 = judge->assessment->snapshot.cpu.architecture == ARCHITECTURE_X86;

    FOREACH_ROW (id, witnesses) {
        const Protection *protection = knowledge_protection(judge->knowledge, *id);
        if (judge->winners[*id] || (protection->follows && judge->winners[protection->follows_id]))
            continue;
        if (judge->seen[*id] == SEEN_OFF)
            return is_x86 ? SEEN_OFF : SEEN_NOTHING;
        if (seen_is_running(judge->seen[*id]))
            return SEEN_ON;
    }
    return SEEN_NOTHING;
}

static bool contradicts(const Judge *judge, const Reading *reading) {
    const ProtectionId id = reading->known->protection_id;
    const Seen seen = judge->seen[id];

    if (knowledge_protection(judge->knowledge, id)->indirect)
        return false;
    if (reading->stance == STANCE_NARROW)
        return seen == SEEN_ON && id != PROTECTION_ALL;
    return reading->stance == STANCE_OFF ? seen_is_running(seen) : seen == SEEN_OFF;
}

/* If the lines contradict the expected winner and agree with a rival, the rival won. */
static const Reading *winner_by_lines(const Judge *judge, const Reading *expected) {
    if (!expected || !contradicts(judge, expected))
        return expected;
    for (size_t i = judge->readings.count; i-- > 0;) {
        const Reading *rival = &judge->readings.items[i];
        if (rival->accepted && rival->known->protection_id == expected->known->protection_id &&
            !contradicts(judge, rival))
            return rival;
    }
    return expected;
}

static void resolve(Judge *judge) {
    static const ProtectionId umbrellas[] = {PROTECTION_ALL, PROTECTION_SPECTRE_V2};
    Settings *settings = &judge->assessment->settings;
    const Reading *effective[PROTECTION_LIMIT];

    FOREACH_PROTECTION (id, judge->knowledge)
        judge->winners[id] = readings_winner(&judge->readings, id, judge->version);
    judge->seen[PROTECTION_ALL] = umbrella_seen(judge);
    FOREACH_PROTECTION (id, judge->knowledge)
        judge->winners[id] = winner_by_lines(judge, judge->winners[id]);

    /* An umbrella that the kernel did not take implies nothing. */
    memcpy(effective, judge->winners, sizeof effective);
    FOREACH_ROW (id, umbrellas)
        if (effective[*id] && effective[*id]->stance == STANCE_OFF && seen_is_running(judge->seen[*id]))
            effective[*id] = NULL;
    *settings = settings_resolve(judge->knowledge, effective, &judge->readings,
                                 &judge->assessment->snapshot.cpu, judge->version);

    /* Whether a protection's own parameter beats mitigations=off depends on the kernel, so the line decides.
     */
    FOREACH_PROTECTION (id, judge->knowledge) {
        const Reading *own = judge->winners[id];
        if (!own || own->stance == STANCE_OFF || id == PROTECTION_ALL)
            continue;
        if (seen_is_running(judge->seen[id]))
            settings->of[id] = (Setting){own->stance, own->parameter};
        else if (judge->seen[id] == SEEN_OFF && knowledge_protection(judge->knowledge, id)->vectors &&
                 settings->of[PROTECTION_ALL].stance == STANCE_OFF)
            settings->of[id] = settings->of[PROTECTION_ALL];
    }
}

/* A parameter that this version should have missed, but that alone explains what the line shows. Store
 * bypass is also off without its microcode, so its line proves nothing. */
static bool accept_by_lines(Judge *judge) {
    bool changed = false;

    FOREACH (reading, &judge->readings) {
        if (reading->accepted || !reading->depends_on_version || reading->stance != STANCE_OFF)
            continue;
        const ProtectionId id = reading->known->protection_id;
        if (judge->seen[id] == SEEN_OFF && id != PROTECTION_STORE_BYPASS &&
            judge->assessment->settings.of[id].stance != STANCE_OFF)
            changed = reading->accepted = true;
    }
    return changed;
}

static const char *other_verw_user(const Judge *judge, const Protection *protection) {
    FOREACH_PROTECTION (id, judge->knowledge) {
        const Protection *other = knowledge_protection(judge->knowledge, id);
        if (protection->shares_verw && other->shares_verw && other->flaw &&
            seen_is_running(judge->seen[id]) && judge->assessment->settings.of[id].stance != STANCE_OFF)
            return other->flaw->name;
    }
    return NULL;
}

static bool shows_other_technique(const Judge *judge, const Reading *reading) {
    const ProtectionId id = reading->known->protection_id;
    const ValueInfo *value =
        knowledge_value(judge->knowledge, reading->parameter->name, reading->parameter->value);
    const AssessedFlaw *flaw = assessment_flaw_of(judge->assessment, id);
    const Part *part =
        flaw ? status_part(&flaw->status, knowledge_protection(judge->knowledge, id)->part) : NULL;

    return value && value->shows && part && seen_is_running(judge->seen[id]) &&
           !(part->traits & TRAIT_FOREIGN) && !streq(part->technique, value->shows);
}

static bool cpu_is_unaffected(const Judge *judge, ProtectionId id) {
    if (id == PROTECTION_SMT)
        return cpu_lacks_smt(&judge->assessment->snapshot.cpu);
    if (id != PROTECTION_ALL)
        return judge->seen[id] == SEEN_UNAFFECTED;
    FOREACH_REPORTED (flaw, judge->assessment)
        if (flaw->verdict != VERDICT_NOT_AFFECTED)
            return false;
    return judge->assessment->snapshot.vulnerabilities.count > 0;
}

static void judge_one(const Judge *judge, const Reading *reading, ParameterEffect *ret) {
    const Parameter *parameter = ret->parameter = reading->parameter;

    if (!reading->accepted) {
        CONCLUDE(ret, EFFECT_IGNORED, "%s", reading->rejection);
        return;
    }

    const ProtectionId id = reading->known->protection_id;
    const Protection *protection = knowledge_protection(judge->knowledge, id);
    const Setting *setting = &judge->assessment->settings.of[id];
    /* Each clearcpuid= and setcpuid= names bits of its own. */
    const bool outranked = setting->by && setting->by != parameter && id != PROTECTION_CPUID;
    const bool agrees = outranked && setting->stance == reading->stance &&
                        (reading->stance == STANCE_OFF || id == PROTECTION_SMT ||
                         streq(setting->by->value, parameter->value));
    const char *verw_user = other_verw_user(judge, protection);

    if (judge->seen[id] == SEEN_ABSENT && !protection->indirect)
        CONCLUDE(ret, EFFECT_IGNORED, "this kernel does not know the protection that it switches");
    else if (agrees)
        CONCLUDE(ret, EFFECT_REDUNDANT, "%.150s already implies it", parameter_format(setting->by).text);
    else if (outranked)
        CONCLUDE(ret, EFFECT_OVERRIDDEN, "%.150s wins", parameter_format(setting->by).text);
    else if (cpu_is_unaffected(judge, id))
        CONCLUDE(ret, EFFECT_REDUNDANT,
                 id == PROTECTION_SMT ? "this CPU has no SMT" : "this CPU is not affected");
    else if (contradicts(judge, reading) && verw_user && reading->stance == STANCE_OFF)
        CONCLUDE(ret, EFFECT_OVERRIDDEN, "%s keeps the shared buffer clearing on", verw_user);
    else if (contradicts(judge, reading) || shows_other_technique(judge, reading))
        CONCLUDE(ret, EFFECT_IGNORED, "it did not take: the kernel reports another state");
    else
        ret->effect = EFFECT_APPLIED;
}

void parameters_judge(Assessment *assessment) {
    const Snapshot *snapshot = &assessment->snapshot;
    Judge judge = {assessment->knowledge, assessment, kernel_version(snapshot->host.kernel)};

    LIST_CLEAR(&assessment->effects);
    if (snapshot->parameters.count == 0)
        return;
    FOREACH_PROTECTION (id, judge.knowledge)
        judge.seen[id] = protection_seen(assessment, id);
    readings_make(judge.knowledge, &snapshot->parameters, &snapshot->cpu, judge.version, &judge.readings);
    resolve(&judge);
    if (accept_by_lines(&judge))
        resolve(&judge);
    FOREACH (reading, &judge.readings)
        judge_one(&judge, reading, LIST_ADD(&assessment->effects));
    readings_clear(&judge.readings);
}

const Parameter *protection_opened_by(const Assessment *assessment, ProtectionId id,
                                      const AssessedFlaw *flaw) {
    const Setting *setting = &assessment->settings.of[id];

    if (!setting->by || setting->stance == STANCE_ON ||
        !protection_shows_in(assessment->knowledge, id, flaw->info) ||
        assessment_effect(assessment, setting->by) == EFFECT_IGNORED)
        return NULL;

    const Seen seen = protection_seen_in(assessment->knowledge, id, flaw);
    /* With BHI switched off, KVM's own clearing may still run. */
    const bool narrowed = setting->stance == STANCE_NARROW || id == PROTECTION_BHI;
    return seen == SEEN_OFF || (seen == SEEN_NARROW && narrowed) ? setting->by : NULL;
}
