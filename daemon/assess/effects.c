#include "assess/effects.h"

#include <stdio.h>

#include "assess/x86_decide.h"
#include "assess/x86_names.h"

#define CONCLUDE(ret, result, ...) \
    ((ret)->effect = (result), (void)snprintf((ret)->reason, sizeof(ret)->reason, __VA_ARGS__))

static bool x86_goes_by(const Ruling *ruling, const Parameter *parameter) {
    for (Subject subject = 0; ruling->is_x86 && subject < SUBJECT_COUNT; subject++)
        if (ruling->fit.decisions.of[subject].by == parameter && !(ruling->fit.contradicted & BIT(subject)))
            return true;
    return false;
}

static bool is_unaffected_by_all(const Assessment *assessment) {
    FOREACH_REPORTED (flaw, assessment)
        if (flaw->verdict != VERDICT_NOT_AFFECTED)
            return false;
    return assessment->snapshot.vulnerabilities.count > 0;
}

static bool moves_anything(const Assessment *assessment, const Ruling *ruling, const Parameter *parameter) {
    FOREACH_PROTECTION (id, assessment->knowledge)
        if (ruling->settings.of[id].by == parameter && protection_seen(assessment, id) == SEEN_OFF)
            return true;
    return !ruling->is_x86 || assessment->snapshot.vulnerabilities.count == 0 ||
           x86_goes_by(ruling, parameter);
}

static void judge_umbrella(const Assessment *assessment, const Ruling *ruling, ParameterEffect *ret) {
    const Umbrella umbrella =
        readings_umbrella(&ruling->readings, &assessment->snapshot.cpu, ruling->version);
    const Parameter *parameter = ret->parameter, *decider = umbrella_decider(&umbrella);
    const bool is_plain = has_word("off auto", parameter->value);
    bool counts = parameter == decider || parameter == umbrella.nosmt;
    Umbrella alone = {0};

    umbrella_add(&alone, parameter, ruling->version, cpu_may_be_x86(&assessment->snapshot.cpu));
    FOREACH_ROW (closer, umbrella.closed_by)
        counts |= *closer == parameter;
    if (!counts && streq(decider->value, parameter->value))
        CONCLUDE(ret, EFFECT_REDUNDANT, "%.150s already implies it", parameter_format(decider).text);
    else if (!counts && umbrella_stance(&alone) != STANCE_ON && decider < parameter)
        CONCLUDE(ret, EFFECT_REDUNDANT, "earlier values have already switched its vectors off");
    else if (!counts && decider < parameter)
        CONCLUDE(ret, EFFECT_OVERRIDDEN, "since Linux 6.17 it does not undo %.120s",
                 parameter_format(decider).text);
    else if (!counts)
        CONCLUDE(ret, EFFECT_OVERRIDDEN, "%.150s wins", parameter_format(decider).text);
    else if (is_unaffected_by_all(assessment))
        CONCLUDE(ret, EFFECT_REDUNDANT, "this CPU is not affected");
    else if (!is_plain && !moves_anything(assessment, ruling, parameter))
        CONCLUDE(ret, EFFECT_REDUNDANT, "nothing that this CPU needs depends on it");
}

/* The setting that has taken this parameter's place, if any. */
static Setting rival_of(const Ruling *ruling, const Reading *reading) {
    const ProtectionId id = reading->known->protection_id;
    const Reading *winner = readings_winner(&ruling->readings, id);
    Setting rival = ruling->settings.of[id];

    if (!rival.by && winner)
        rival = (Setting){winner->stance, winner->parameter};
    /* Each clearcpuid= names bits of its own, and each option of the microcode loader is one of its own. */
    const bool stands_alone =
        id == PROTECTION_CPUID || (id == PROTECTION_MICROCODE && reading->stance != STANCE_OFF);
    return rival.by == reading->parameter || stands_alone ? (Setting){0} : rival;
}

/* Whether the CPU lacks the control that this parameter would switch off. */
static bool is_off_anyway(const Assessment *assessment, const Ruling *ruling, const Decision *decision) {
    const Subject subject = (Subject)(decision - ruling->fit.decisions.of);
    const uint64_t need_controls = BIT(SUBJECT_SSB) | BIT(SUBJECT_RETBLEED) | BIT(SUBJECT_VMSCAPE);
    X86Decisions usual;

    if (!(need_controls & BIT(subject)) || decision->mode != MODE_OFF ||
        ruling->requests.of[subject].mode != MODE_OFF ||
        cpu_has_flag(&assessment->snapshot.cpu, "ibpb") == TRISTATE_UNKNOWN)
        return false;
    x86_decide(&ruling->fit.machine, &(X86Requests){0}, &usual);
    return usual.of[subject].mode == MODE_OFF && usual.of[subject].build == BUILD_USUAL;
}

static void judge_own(const Assessment *assessment, const Ruling *ruling, const Reading *reading,
                      ParameterEffect *ret) {
    const ProtectionId id = reading->known->protection_id;
    const Protection *protection = knowledge_protection(assessment->knowledge, id);
    const Decision *known = ruling_decision(ruling, protection), decision = known ? *known : (Decision){0};
    const BuildRule *lacked = x86_lacked_option(assessment->knowledge, decision.build);
    const Seen seen = protection_seen(assessment, id);
    const Setting rival = rival_of(ruling, reading);
    const bool agrees = rival.by && rival.stance == reading->stance &&
                        (rival.stance == STANCE_OFF || id == PROTECTION_SMT ||
                         streq(rival.by->value, reading->parameter->value));
    const bool is_moot = seen == SEEN_UNAFFECTED && decision.mode != MODE_ON;

    if (seen == SEEN_ABSENT && !protection->indirect)
        CONCLUDE(ret, EFFECT_IGNORED, "this kernel does not know the protection that it switches");
    else if (known && known->by == reading->parameter && is_off_anyway(assessment, ruling, known))
        CONCLUDE(ret, EFFECT_REDUNDANT, "this CPU lacks the control that it would switch off");
    else if (x86_goes_by(ruling, reading->parameter) && !is_moot)
        return;
    else if (agrees)
        CONCLUDE(ret, EFFECT_REDUNDANT, "%.150s already implies it", parameter_format(rival.by).text);
    else if (rival.by)
        CONCLUDE(ret, EFFECT_OVERRIDDEN, "%.150s wins", parameter_format(rival.by).text);
    else if (id == PROTECTION_SMT && cpu_lacks_smt(&assessment->snapshot.cpu))
        CONCLUDE(ret, EFFECT_REDUNDANT, "this CPU has no SMT");
    else if (seen == SEEN_UNAFFECTED && !(id == PROTECTION_PTI && reading->stance == STANCE_ON && !known))
        CONCLUDE(ret, EFFECT_REDUNDANT, "this CPU is not affected");
    else if (decision.kept_by != SUBJECT_SMT)
        CONCLUDE(ret, EFFECT_OVERRIDDEN, "%s keeps a technique on that they share",
                 x86_flaw_of(decision.kept_by));
    else if (decision.lacks)
        CONCLUDE(ret, EFFECT_IGNORED, "it did not take: %s", decision.lacks);
    else if (lacked)
        CONCLUDE(ret, EFFECT_IGNORED, "this kernel is built without CONFIG_%.100s", lacked->heading.name);
}

static void note_lacked_options(Assessment *assessment, const Ruling *ruling) {
    FOREACH (flaw, &assessment->flaws)
        flaw->lacked_option = NULL;
    FOREACH_PROTECTION (id, assessment->knowledge) {
        const Decision *decision = ruling_decision(ruling, knowledge_protection(assessment->knowledge, id));
        AssessedFlaw *flaw =
            decision && decision->mode == MODE_OFF ? assessment_flaw_of(assessment, id) : NULL;
        if (flaw && !flaw->lacked_option && protection_seen(assessment, id) == SEEN_OFF)
            flaw->lacked_option = x86_lacked_option(assessment->knowledge, decision->build);
    }
}

void effects_set(Assessment *assessment, const Ruling *ruling) {
    assessment->settings = ruling->settings;
    note_lacked_options(assessment, ruling);
    LIST_CLEAR(&assessment->effects);
    FOREACH (reading, &ruling->readings) {
        ParameterEffect *effect = LIST_ADD(&assessment->effects);
        *effect = (ParameterEffect){reading->parameter, EFFECT_APPLIED};
        if (!reading->accepted)
            CONCLUDE(effect, EFFECT_IGNORED, "%s", reading->rejection);
        else if (reading_is_for(reading, PROTECTION_ALL))
            judge_umbrella(assessment, ruling, effect);
        else
            judge_own(assessment, ruling, reading, effect);
    }
}

void effects_allow_for_other_kernel(Assessment *next, const Ruling *ruling) {
    for (size_t i = 0; i < ruling->readings.count; i++) {
        const Reading *reading = &ruling->readings.items[i];
        if (reading->accepted && next->effects.items[i].effect == EFFECT_IGNORED &&
            protection_seen(next, reading->known->protection_id) == SEEN_ABSENT)
            CONCLUDE(&next->effects.items[i], EFFECT_IGNORED,
                     "by the running kernel, which does not know this protection; the next one may know it");
    }
}

void parameters_judge(Assessment *assessment) {
    AUTO_RULING Ruling ruling = ruling_explain(assessment, NULL);

    effects_set(assessment, &ruling);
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
