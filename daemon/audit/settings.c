#include "audit/settings.h"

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

static bool is_among(const char *values, const char *value) {
    return streq(values, "*") || has_word(values, value);
}

static Stance stance_of(const Switch *known, const char *value) {
    if (is_among(known->off, value))
        return STANCE_OFF;
    if (is_among(known->narrow, value))
        return STANCE_NARROW;
    return is_among(known->on, value) ? STANCE_ON : STANCE_DEFAULT;
}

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
        const Stance stance = stance_of(reading->known, word);
        if (stance != STANCE_DEFAULT && (reading->stance == STANCE_DEFAULT || !has_word("nosmt force", word)))
            reading->stance = stance;
    }
}

static void read_value(Reading *reading, int version) {
    const Parameter *parameter = reading->parameter;
    const Switch *known = reading->known;

    reading->stance = known->flag != STANCE_DEFAULT ? known->flag : stance_of(known, parameter->value);
    reading->vectors = reading->stance == STANCE_OFF ? 0 : VECTOR_ANY;
    if (reading->stance == STANCE_DEFAULT && known->control == CONTROL_ALL)
        read_vectors(reading, version);
    if (reading->stance == STANCE_DEFAULT && known->control == CONTROL_RETBLEED)
        read_list(reading);
    reading->stops_smt = known->control == CONTROL_SMT || strstr(parameter->value, "nosmt") ||
                         (known->control == CONTROL_L1TF && starts_with(parameter->value, "full"));
    if (reading->stance != STANCE_DEFAULT)
        return;

    AUTO_FREE char *lower = string_copy(parameter->value);
    string_lower(lower);
    if (!parameter->value[0])
        REJECT(reading, "it needs a value");
    else if (stance_of(known, lower) != STANCE_DEFAULT)
        REJECT(reading, "values are case-sensitive, and the kernel knows only '%s'", lower);
    else
        REJECT(reading, "the kernel does not know the value '%s'", parameter->value);
}

/* x86's early parser knows no quotes, no "--" and no hyphen for an underscore. */
static void read_syntax(Reading *reading, const Cpu *cpu, int version) {
    const Parameter *parameter = reading->parameter;
    const Switch *known = reading->known;
    const bool maybe_x86 = cpu->architecture == ARCHITECTURE_X86 || cpu->architecture == ARCHITECTURE_UNKNOWN;
    const bool early = maybe_x86 && version > 0 && version < known->early_until;
    const char *early_fault = !streq(parameter->name, known->name)                    ? "with underscores"
                              : parameter->quoted                                     ? "without quotes"
                              : known->flag != STANCE_DEFAULT && parameter->has_value ? "without a value"
                                                                                      : NULL;

    if (maybe_x86 && known->early_until > 0 && (early_fault != NULL) != (parameter->place != PLACE_KERNEL))
        reading->depends_on_version = true;
    if (early && early_fault)
        REJECT(reading, "this kernel takes %s only %s", known->name, early_fault);
    else if (!early && parameter->place != PLACE_KERNEL)
        REJECT(reading, parameter->place == PLACE_AFTER_DASHES
                            ? "it stands after '--', so it goes to init"
                            : "it stands inside another parameter's quotes");
    if (parameter->place != PLACE_KERNEL && known->early_until == 0)
        reading->depends_on_version = false;
}

void readings_make(const Parameters *parameters, const Cpu *cpu, int version, Readings *ret) {
    FOREACH (parameter, parameters) {
        Reading *reading = LIST_ADD(ret);
        const Switch *known = switch_by_name(parameter->name);

        *reading = (Reading){.parameter = parameter, .known = known, .accepted = true};
        if (!known) {
            const Switch *meant = switch_near(parameter->name);
            REJECT(reading, "the kernel has no such parameter; the nearest is '%s'",
                   meant ? meant->name : "mitigations");
        } else if (cpu->architecture != ARCHITECTURE_UNKNOWN &&
                   !(known->architectures & 1U << cpu->architecture)) {
            REJECT(reading, "it does not exist on %s", architecture_names[cpu->architecture]);
        } else {
            read_value(reading, version);
            if (reading->stance != STANCE_DEFAULT)
                read_syntax(reading, cpu, version);
        }
    }
}

/* Whether a later parameter replaces an earlier one for the same control. */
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
    return !(early && streq(later->known->name, "nopti") && streq(earlier->known->name, "pti"));
}

const Reading *readings_winner(const Readings *readings, Control control, int version) {
    const Reading *winner = NULL;

    FOREACH (reading, readings)
        if (reading->accepted && reading->known->control == control &&
            (!winner || replaces(reading, winner, version)))
            winner = reading;
    return winner;
}

static void imply_off(Settings *settings, Control control, const Parameter *by) {
    settings->of[control] = (Setting){STANCE_OFF, by};
}

static void apply_umbrella(Settings *settings, const Reading *umbrella, int version) {
    for (Control control = 0; control < CONTROL_COUNT; control++) {
        const Setting *own = &settings->of[control];
        if (controls[control].vectors == 0 || controls[control].vectors & umbrella->vectors)
            continue;

        const bool asks_for_it = own->stance == STANCE_ON || own->stance == STANCE_NARROW;
        const bool explicit_wins = version >= EXPLICIT_WINS_SINCE ||
                                   (control == CONTROL_PTI && version < KERNEL_VERSION_OF(6, 7, 0)) ||
                                   control == CONTROL_HUGE_PAGES;
        if (!asks_for_it || !explicit_wins || streq(own->by->value, "auto"))
            imply_off(settings, control, umbrella->parameter);
    }
}

static void apply_spectre_v2(Settings *settings, const Cpu *cpu) {
    const Setting v2 = settings->of[CONTROL_V2], retbleed = settings->of[CONTROL_RETBLEED];

    if (!v2.by)
        return;
    for (Control control = 0; control < CONTROL_COUNT; control++)
        if (controls[control].follows_v2 && v2.stance == STANCE_OFF && cpu->architecture != ARCHITECTURE_ARM)
            imply_off(settings, control, v2.by);

    if (streq(v2.by->value, "on") && settings->of[CONTROL_V2_USER].by)
        settings->of[CONTROL_V2_USER] = v2;

    /* Intel's defence against Retbleed is IBRS, which forced retpolines displace. */
    const bool stuffs = retbleed.by && strstr(retbleed.by->value, "stuff");
    if (streq(cpu->signature.vendor, VENDOR_INTEL) && retbleed.stance != STANCE_OFF &&
        (v2.stance == STANCE_OFF || (starts_with(v2.by->value, "retpoline") && !stuffs)))
        imply_off(settings, CONTROL_RETBLEED, v2.by);
}

Settings settings_resolve(const Reading *const winners[CONTROL_COUNT], const Readings *readings,
                          const Cpu *cpu, int version) {
    Settings settings = {0};

    for (Control control = 0; control < CONTROL_COUNT; control++)
        if (winners[control])
            settings.of[control] = (Setting){winners[control]->stance, winners[control]->parameter};
    if (winners[CONTROL_ALL])
        apply_umbrella(&settings, winners[CONTROL_ALL], version);
    apply_spectre_v2(&settings, cpu);
    FOREACH (reading, readings)
        if (reading->accepted && reading->stops_smt && !settings.of[CONTROL_SMT].by &&
            settings.of[reading->known->control].by == reading->parameter)
            settings.of[CONTROL_SMT] = (Setting){STANCE_ON, reading->parameter};
    return settings;
}

Settings settings_predict(const Parameters *parameters, const Cpu *cpu, int version) {
    CLEANUP(readings_clear) Readings readings = {0};
    const Reading *winners[CONTROL_COUNT];

    readings_make(parameters, cpu, version, &readings);
    for (Control control = 0; control < CONTROL_COUNT; control++)
        winners[control] = readings_winner(&readings, control, version);
    return settings_resolve(winners, &readings, cpu, version);
}
