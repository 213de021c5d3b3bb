#include "assess/settings.h"

#include <stdio.h>

#define VECTORS_SINCE KERNEL_VERSION_OF(6, 17, 0)
#define EXPLICIT_WINS_SINCE KERNEL_VERSION_OF(6, 18, 0)

#define REJECT(reading, ...)      \
    ((reading)->accepted = false, \
     (void)snprintf((reading)->rejection, sizeof(reading)->rejection, __VA_ARGS__))

static const struct {
    const char *word;
    unsigned vector;
} vector_words[] = {
    {"no_user_kernel", VECTOR_USER_KERNEL},
    {"no_user_user", VECTOR_USER_USER},
    {"no_guest_host", VECTOR_GUEST_HOST},
    {"no_guest_guest", VECTOR_GUEST_GUEST},
    {"no_cross_thread", 0},
};

static void read_vectors(Reading *reading, int version) {
    AUTO_FREE char *list = string_copy(reading->parameter->value);
    /* The parser that came with the vectors matches the first word by its beginning. */
    bool found = starts_with(list, "off");
    reading->vectors = found ? 0 : VECTOR_ANY;
    FOREACH_WORD (word, list, ",")
        FOREACH_ROW (row, vector_words)
            if (streq(row->word, word)) {
                reading->vectors &= ~row->vector;
                found = true;
            }
    if (!found)
        return;
    reading->stance = reading->vectors == 0 ? STANCE_OFF : STANCE_NARROW;
    reading->depends_on_version = true;
    if (version < VECTORS_SINCE)
        REJECT(reading, "kernels before Linux 6.17 do not know this value");
}

/* retbleed= takes a list, in which "nosmt" and "force" only add to a technique. */
static void read_list(Reading *reading) {
    AUTO_FREE char *list = string_copy(reading->parameter->value);

    FOREACH_WORD (word, list, ",") {
        const Stance stance = parameter_stance(reading->known, word);
        if (stance != STANCE_DEFAULT && (reading->stance == STANCE_DEFAULT || !has_word("nosmt force", word)))
            reading->stance = stance;
    }
}

/* Any value may end in ",nosmt". The flaw files name the others that switch SMT off. */
static bool value_stops_smt(const Knowledge *knowledge, const Parameter *parameter) {
    const ValueInfo *whole = knowledge_value(knowledge, parameter->name, parameter->value);

    return (whole && whole->stops_smt) || strstr(parameter->value, "nosmt");
}

static void read_value(const Knowledge *knowledge, Reading *reading, int version) {
    const Parameter *parameter = reading->parameter;
    const ParameterInfo *known = reading->known;

    reading->stance =
        known->alone != STANCE_DEFAULT ? known->alone : parameter_stance(known, parameter->value);
    reading->vectors = reading->stance == STANCE_OFF ? 0 : VECTOR_ANY;
    if (reading->stance == STANCE_DEFAULT && known->protection_id == PROTECTION_ALL)
        read_vectors(reading, version);
    if (reading->stance == STANCE_DEFAULT && known->protection_id == PROTECTION_RETBLEED)
        read_list(reading);
    reading->stops_smt = known->protection_id == PROTECTION_SMT || value_stops_smt(knowledge, parameter);
    if (reading->stance != STANCE_DEFAULT)
        return;

    AUTO_FREE char *lower = string_copy(parameter->value);
    string_lower(lower);
    if (!parameter->value[0])
        REJECT(reading, "it needs a value");
    else if (parameter_stance(known, lower) != STANCE_DEFAULT)
        REJECT(reading, "values are case-sensitive, and the kernel knows only '%s'", lower);
    else
        REJECT(reading, "the kernel does not know the value '%s'", parameter->value);
}

/* x86's early parser knows no quotes, no "--" and no hyphen for an underscore. */
static void read_syntax(Reading *reading, const Cpu *cpu, int version) {
    const Parameter *parameter = reading->parameter;
    const ParameterInfo *known = reading->known;
    const bool maybe_x86 = cpu->architecture == ARCHITECTURE_X86 || cpu->architecture == ARCHITECTURE_UNKNOWN;
    const bool early = maybe_x86 && version > 0 && version < known->early_until;
    const char *early_fault = !streq(parameter->name, known->heading.name)             ? "with underscores"
                              : parameter->quoted                                      ? "without quotes"
                              : known->alone != STANCE_DEFAULT && parameter->has_value ? "without a value"
                                                                                       : NULL;

    if (maybe_x86 && known->early_until > 0 && (early_fault != NULL) != (parameter->place != PLACE_KERNEL))
        reading->depends_on_version = true;
    if (early && early_fault)
        REJECT(reading, "this kernel takes %s only %s", known->heading.name, early_fault);
    else if (!early && parameter->place != PLACE_KERNEL)
        REJECT(reading, parameter->place == PLACE_AFTER_DASHES
                            ? "it stands after '--', so it goes to init"
                            : "it stands inside another parameter's quotes");
    if (parameter->place != PLACE_KERNEL && known->early_until == 0)
        reading->depends_on_version = false;
}

void readings_make(const Knowledge *knowledge, const Parameters *parameters, const Cpu *cpu, int version,
                   Readings *ret) {
    FOREACH (parameter, parameters) {
        Reading *reading = LIST_ADD(ret);
        const ParameterInfo *known = knowledge_parameter(knowledge, parameter->name);

        *reading = (Reading){.parameter = parameter, .known = known, .accepted = true};
        if (!known) {
            const ParameterInfo *meant = knowledge_parameter_near(knowledge, parameter->name);
            REJECT(reading, "the kernel has no such parameter; the nearest is '%s'",
                   meant ? meant->heading.name : "mitigations");
        } else if (cpu->architecture != ARCHITECTURE_UNKNOWN &&
                   !(known->architectures & 1U << cpu->architecture)) {
            REJECT(reading, "it does not exist on %s", architecture_names[cpu->architecture]);
        } else {
            read_value(knowledge, reading, version);
            if (reading->stance != STANCE_DEFAULT)
                read_syntax(reading, cpu, version);
        }
    }
}

/* Whether a later parameter replaces an earlier one for the same protection. */
static bool replaces(const Reading *later, const Reading *earlier, int version) {
    const bool early = version > 0 && version < later->known->early_until;

    if (later->known->yields != earlier->known->yields)
        return earlier->known->yields;
    /* Of two that say the same, the first is the one that decides. */
    if (later->stance == earlier->stance &&
        (later->stance == STANCE_OFF || streq(later->parameter->value, earlier->parameter->value)))
        return false;
    if (earlier->known->beats_valued_form)
        return false;
    return !(early && streq(later->known->heading.name, "nopti") &&
             streq(earlier->known->heading.name, "pti"));
}

const Reading *readings_winner(const Readings *readings, ProtectionId id, int version) {
    const Reading *winner = NULL;

    FOREACH (reading, readings)
        if (reading->accepted && reading->known->protection_id == id &&
            (!winner || replaces(reading, winner, version)))
            winner = reading;
    return winner;
}

static void imply_off(Settings *settings, ProtectionId id, const Parameter *by) {
    settings->of[id] = (Setting){STANCE_OFF, by};
}

static void apply_umbrella(const Knowledge *knowledge, Settings *settings, const Reading *umbrella,
                           int version) {
    FOREACH_PROTECTION (id, knowledge) {
        const Setting *own = &settings->of[id];
        if (knowledge_protection(knowledge, id)->vectors == 0 ||
            knowledge_protection(knowledge, id)->vectors & umbrella->vectors)
            continue;

        const bool asks_for_it = own->stance == STANCE_ON || own->stance == STANCE_NARROW;
        const bool explicit_wins = version >= EXPLICIT_WINS_SINCE ||
                                   (id == PROTECTION_PTI && version < KERNEL_VERSION_OF(6, 7, 0)) ||
                                   id == PROTECTION_HUGE_PAGES;
        if (!asks_for_it || !explicit_wins || streq(own->by->value, "auto"))
            imply_off(settings, id, umbrella->parameter);
    }
}

/* Arm's kernel decides each protection by itself. */
static void apply_followers(const Knowledge *knowledge, Settings *settings, const Cpu *cpu) {
    FOREACH_PROTECTION (id, knowledge) {
        const Protection *protection = knowledge_protection(knowledge, id);
        const Setting leader = settings->of[protection->follows_id];
        if (protection->follows && leader.stance == STANCE_OFF && cpu->architecture != ARCHITECTURE_ARM)
            imply_off(settings, id, leader.by);
    }
}

static void apply_spectre_v2(Settings *settings, const Cpu *cpu) {
    const Setting v2 = settings->of[PROTECTION_SPECTRE_V2], retbleed = settings->of[PROTECTION_RETBLEED];

    if (!v2.by)
        return;
    if (streq(v2.by->value, "on") && settings->of[PROTECTION_SPECTRE_V2_USER].by)
        settings->of[PROTECTION_SPECTRE_V2_USER] = v2;

    /* Intel's defence against Retbleed is IBRS, which forced retpolines displace. */
    const bool stuffs = retbleed.by && strstr(retbleed.by->value, "stuff");
    if (streq(cpu->signature.vendor, VENDOR_INTEL) && retbleed.stance != STANCE_OFF &&
        (v2.stance == STANCE_OFF || (starts_with(v2.by->value, "retpoline") && !stuffs)))
        imply_off(settings, PROTECTION_RETBLEED, v2.by);
}

Settings settings_resolve(const Knowledge *knowledge, const Reading *const winners[PROTECTION_LIMIT],
                          const Readings *readings, const Cpu *cpu, int version) {
    Settings settings = {0};

    FOREACH_PROTECTION (id, knowledge)
        if (winners[id])
            settings.of[id] = (Setting){winners[id]->stance, winners[id]->parameter};
    if (winners[PROTECTION_ALL])
        apply_umbrella(knowledge, &settings, winners[PROTECTION_ALL], version);
    apply_followers(knowledge, &settings, cpu);
    apply_spectre_v2(&settings, cpu);
    FOREACH (reading, readings)
        if (reading->accepted && reading->stops_smt && !settings.of[PROTECTION_SMT].by &&
            settings.of[reading->known->protection_id].by == reading->parameter)
            settings.of[PROTECTION_SMT] = (Setting){STANCE_ON, reading->parameter};
    return settings;
}

Settings settings_predict(const Knowledge *knowledge, const Parameters *parameters, const Cpu *cpu,
                          int version) {
    CLEANUP(readings_clear) Readings readings = {0};
    const Reading *winners[PROTECTION_LIMIT] = {0};

    readings_make(knowledge, parameters, cpu, version, &readings);
    FOREACH_PROTECTION (id, knowledge)
        winners[id] = readings_winner(&readings, id, version);
    return settings_resolve(knowledge, winners, &readings, cpu, version);
}
