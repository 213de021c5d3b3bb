#include "assess/rules.h"

#include "assess/seen.h"
#include "assess/x86_decide.h"
#include "assess/x86_names.h"

/* Bounds the search for a parameter that did not take. */
#define SUSPECT_LIMIT 32

void ruling_clear(Ruling *ruling) {
    readings_clear(&ruling->readings);
}

static Subject subject_of(const Knowledge *knowledge, const Reading *reading) {
    return x86_subject_of_protection(knowledge_protection(knowledge, reading->known->protection_id));
}

static void gather_requests(const Knowledge *knowledge, Ruling *ruling) {
    ruling->requests = (X86Requests){0};
    FOREACH (reading, &ruling->readings) {
        if (!reading->is_parsed)
            continue;
        const char *name = reading->known->heading.name;
        const bool is_known = x86_request(&ruling->requests, name, reading->parameter, ruling->version);
        if (is_known || !reading->accepted || reading_is_for(reading, PROTECTION_ALL))
            continue;

        if (x86_request(&(X86Requests){0}, name, reading->parameter, X86_RULES_END))
            reading_reject(reading, "this kernel is too old to know the value '%s'",
                           reading->parameter->value);
        else if (subject_of(knowledge, reading) != SUBJECT_COUNT)
            reading->is_foreign = true;
        else if (reading->stops_smt)
            x86_request(&ruling->requests, "nosmt", reading->parameter, ruling->version);
    }
}

static Ruling begin(const Assessment *assessment, const Parameters *parameters, int version) {
    const Cpu *cpu = &assessment->snapshot.cpu;
    Ruling ruling = {version, .readings = readings_make(assessment->knowledge, parameters, cpu, version),
                     .is_x86 = cpu->architecture == ARCHITECTURE_X86};

    if (ruling.is_x86)
        gather_requests(assessment->knowledge, &ruling);
    return ruling;
}

const Decision *ruling_decision(const Ruling *ruling, const Protection *protection) {
    const Subject subject = ruling->is_x86 ? x86_subject_of_protection(protection) : SUBJECT_COUNT;

    return subject == SUBJECT_COUNT || ruling->fit.contradicted & BIT(subject)
               ? NULL
               : &ruling->fit.decisions.of[subject];
}

bool ruling_covers(const Ruling *ruling, const char *flaw) {
    uint64_t subjects = 0;

    for (Subject subject = 0; ruling->is_x86 && subject < SUBJECT_COUNT; subject++)
        if (streq(x86_flaw_of(subject), flaw))
            subjects |= BIT(subject);
    return subjects != 0 && !(subjects & ruling->fit.contradicted);
}

/* STANCE_DEFAULT where the mode does not tell what was asked for. */
static Stance stance_of(const X86Machine *machine, Subject subject, Mode mode, Mode usual) {
    const bool is_narrow = mode == MODE_GUESTS_ONLY || mode == MODE_USER_ONLY ||
                           mode == MODE_MICROCODE_ONLY || mode == MODE_LFENCE ||
                           (mode == MODE_HARDWARE && subject == SUBJECT_SRSO);

    if (mode == MODE_UNAFFECTED || mode == MODE_UNAVAILABLE || mode == MODE_UP_TO_HOST)
        return STANCE_DEFAULT;
    if (mode == MODE_NO_MICROCODE)
        return usual == MODE_NO_MICROCODE ? STANCE_DEFAULT : STANCE_OFF;
    if (subject == SUBJECT_RETBLEED && x86_retbleed_is_futile(machine, mode))
        return STANCE_OFF;
    if (mode == MODE_OFF)
        return subject == SUBJECT_TSX ? STANCE_NARROW : subject == SUBJECT_EPT ? STANCE_ON : STANCE_OFF;
    return is_narrow && mode != usual ? STANCE_NARROW : STANCE_ON;
}

static void settle(const Assessment *assessment, Ruling *ruling) {
    const Knowledge *knowledge = assessment->knowledge;
    X86Decisions usual;

    ruling->settings =
        settings_resolve(knowledge, &ruling->readings, &assessment->snapshot.cpu, ruling->version);
    if (!ruling->is_x86 || ruling->readings.count == 0)
        return;
    x86_decide(&ruling->fit.machine, &(X86Requests){0}, &usual);
    FOREACH_PROTECTION (id, knowledge) {
        const Decision *decision = ruling_decision(ruling, knowledge_protection(knowledge, id));
        const Reading *own = readings_winner(&ruling->readings, id);
        if (!decision || (own && own->is_foreign && !decision->by))
            continue;

        const Subject subject = (Subject)(decision - ruling->fit.decisions.of);
        const Stance stance =
            stance_of(&ruling->fit.machine, subject, decision->mode, usual.of[subject].mode);
        /* STIBP has nothing to do while the siblings are off. */
        const bool is_idle =
            subject == SUBJECT_STIBP && ruling->fit.decisions.of[SUBJECT_SMT].mode != MODE_OFF;
        if (stance != STANCE_DEFAULT)
            ruling->settings.of[id] =
                decision->by && !is_idle ? (Setting){stance, decision->by} : (Setting){0};
    }
}

typedef struct Search {
    const Assessment *assessment;
    X86Evidence evidence;
    uint64_t build;
} Search;

static int misfit(const Ruling *ruling) {
    return __builtin_popcountll(ruling->fit.contradicted);
}

static void fit(const Search *search, Ruling *ruling, bool infer_build) {
    ruling->fit = x86_fit(&search->evidence, &ruling->requests, ruling->version, search->build, infer_build);
}

/* Vendors backport freely, so another version's rules may fit better than those that the release names. */
static void try_other_versions(const Search *search, Ruling *best) {
    static const int versions[] = {LINUX(6, 12), LINUX(6, 1), LINUX(6, 17), LINUX(6, 18),
                                   KERNEL_VERSION_OF(7, 3, 5)};

    FOREACH_ROW (version, versions) {
        if (misfit(best) == 0)
            return;
        AUTO_RULING Ruling other =
            begin(search->assessment, &search->assessment->snapshot.parameters, *version);
        fit(search, &other, false);
        if (misfit(&other) < misfit(best)) {
            ruling_clear(best);
            *best = TAKE(other);
            best->is_backport = true;
        }
    }
}

static void try_without_each(const Search *search, Ruling *ruling) {
    for (size_t i = 0; i < ruling->readings.count && i < SUSPECT_LIMIT && misfit(ruling) > 0; i++) {
        Reading *reading = &ruling->readings.items[i];
        const Reading before = *reading;
        Ruling without = *ruling;
        /* The siblings may have been switched on since, so their state proves nothing. */
        if (!reading->accepted || reading_is_for(reading, PROTECTION_SMT))
            continue;
        reading_mark_not_taken(reading);
        gather_requests(search->assessment->knowledge, &without);
        fit(search, &without, false);
        if (misfit(&without) < misfit(ruling) && !(without.fit.contradicted & ~ruling->fit.contradicted))
            *ruling = without;
        else
            *reading = before;
    }
}

static void fit_x86(const Assessment *assessment, const BuildOptions *build, Ruling *ruling) {
    const bool knows_build = build && build->installed;
    Search search = {assessment,
                     {&assessment->snapshot.cpu},
                     knows_build ? x86_build_of(assessment->knowledge, build, NULL) : 0};

    for (Subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const AssessedFlaw *flaw =
            x86_flaw_of(subject) ? assessment_reported(assessment, x86_flaw_of(subject)) : NULL;
        search.evidence.statuses[subject] = flaw ? &flaw->status : NULL;
    }
    fit(&search, ruling, false);
    if (ruling->readings.count > 0) {
        try_other_versions(&search, ruling);
        try_without_each(&search, ruling);
    }
    if (!knows_build && misfit(ruling) > 0)
        fit(&search, ruling, true);
}

/* Whether no protection that mitigations=off stands for is off, and at least one runs. */
static bool umbrella_is_contradicted(const Assessment *assessment, const Settings *settings,
                                     const Parameter *by) {
    bool any_runs = false;

    FOREACH_PROTECTION (id, assessment->knowledge) {
        const Seen seen = settings->of[id].by == by ? protection_seen(assessment, id) : SEEN_NOTHING;
        if (seen == SEEN_OFF)
            return false;
        any_runs |= seen_is_running(seen);
    }
    return any_runs;
}

static bool shows_other_technique(const Ruling *ruling, const Protection *protection,
                                  const Reading *reading) {
    const Subject subject = ruling->is_x86 ? x86_subject_of_protection(protection) : SUBJECT_COUNT;

    return subject != SUBJECT_COUNT && ruling->fit.contradicted & ~ruling->fit.foreign & BIT(subject) &&
           ruling->fit.decisions.of[subject].by == reading->parameter &&
           ruling->requests.of[subject].mode != MODE_AUTO && ruling->requests.of[subject].mode != MODE_FORCED;
}

static bool is_contradicted(const Assessment *assessment, const Ruling *ruling, const Reading *reading) {
    const ProtectionId id = reading->known->protection_id;
    const Protection *protection = knowledge_protection(assessment->knowledge, id);
    const Seen seen = protection_seen(assessment, id);

    if (protection->indirect || ruling->settings.of[id].by != reading->parameter ||
        (ruling_decision(ruling, protection) && !reading->is_foreign))
        return false;
    if (id == PROTECTION_ALL)
        return !ruling->is_x86 && reading->stance == STANCE_OFF &&
               umbrella_is_contradicted(assessment, &ruling->settings, reading->parameter);
    if (shows_other_technique(ruling, protection, reading) && seen_is_running(seen))
        return true;
    if (reading->stance == STANCE_NARROW)
        return seen == SEEN_ON;
    return reading->stance == STANCE_OFF ? seen_is_running(seen) : seen == SEEN_OFF;
}

Ruling ruling_explain(const Assessment *assessment, const BuildOptions *build) {
    const int version = kernel_version(assessment->snapshot.host.kernel);
    Ruling ruling = begin(assessment, &assessment->snapshot.parameters, version > 0 ? version : LINUX(6, 12));

    if (ruling.is_x86)
        fit_x86(assessment, build, &ruling);
    settle(assessment, &ruling);

    /* Where only the flaw files speak. Once the last value is out of the way, the one before it is tried. */
    for (size_t i = ruling.readings.count; i-- > 0;) {
        Reading *reading = &ruling.readings.items[i];
        if (reading->accepted && is_contradicted(assessment, &ruling, reading)) {
            reading_mark_not_taken(reading);
            settle(assessment, &ruling);
        }
    }
    return ruling;
}

static bool did_not_take(const Ruling *running, const Parameter *parameter) {
    FOREACH (reading, &running->readings)
        if (reading->did_not_take &&
            parameters_contain(&(Parameters){(Parameter *)reading->parameter, 1}, parameter))
            return true;
    return false;
}

Ruling ruling_foresee(const Assessment *assessment, const Ruling *running, const Parameters *parameters,
                      int version, uint64_t build) {
    Ruling ruling = begin(assessment, parameters, version);

    /* What this kernel passes over, the next one of its series will too. */
    FOREACH (reading, &ruling.readings)
        if (version / 1000 == running->version / 1000 && did_not_take(running, reading->parameter))
            reading_mark_not_taken(reading);
    if (ruling.is_x86) {
        gather_requests(assessment->knowledge, &ruling);
        ruling.fit = running->fit;
        ruling.fit.machine.version = version;
        ruling.fit.machine.build = build;
        x86_decide(&ruling.fit.machine, &ruling.requests, &ruling.fit.decisions);
    }
    settle(assessment, &ruling);
    return ruling;
}
