#include "assess/readings.h"

#include <stdarg.h>
#include <stdio.h>

void reading_reject(Reading *reading, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reading->rejection, sizeof reading->rejection, format, arguments);
    va_end(arguments);
    reading->accepted = false;
}

void reading_mark_not_taken(Reading *reading) {
    reading_reject(reading, "it did not take: the kernel reports another state");
    reading->is_parsed = false;
    reading->did_not_take = true;
}

static void reject_value(Reading *reading) {
    const char *value = reading->parameter->value;
    AUTO_FREE char *lower = string_copy(value);

    string_lower(lower);
    if (!value[0]) {
        reading_reject(reading, "it needs a value");
    } else if (parameter_stance(reading->known, lower) != STANCE_DEFAULT) {
        reading_reject(reading, "values are case-sensitive, and the kernel knows only '%s'", lower);
    } else {
        reading_reject(reading, "the kernel does not know the value '%s'", value);
        reading->is_foreign = true;
    }
}

static void read_umbrella(Reading *reading, const Cpu *cpu, int version) {
    Umbrella alone = {0};
    const UmbrellaSyntax syntax = umbrella_add(&alone, reading->parameter, version, cpu_may_be_x86(cpu));

    reading->stance = umbrella_stance(&alone);
    reading->is_foreign = syntax == UMBRELLA_UNKNOWN && reading->stance != STANCE_DEFAULT;
    if (syntax == UMBRELLA_NEEDS_COMMA) {
        reading_reject(reading, "an attack vector needs 'auto,' or a comma before it");
    } else if (syntax == UMBRELLA_TOO_NEW && !cpu_may_be_x86(cpu) && !alone.off && !alone.nosmt) {
        reading_reject(reading, "only x86 has attack vectors");
    } else if (reading->stance != STANCE_DEFAULT) {
        return;
    } else if (version < VECTORS_SINCE &&
               (syntax == UMBRELLA_TOO_NEW || starts_with(reading->parameter->value, "off"))) {
        reading_reject(reading, "kernels before Linux 6.17 do not know this value");
        reading->is_foreign = syntax == UMBRELLA_UNKNOWN;
    } else {
        reject_value(reading);
    }
}

/* The last word that switches anything counts. */
static void read_list(Reading *reading) {
    AUTO_FREE char *list = string_copy(reading->parameter->value);

    FOREACH_WORD (word, list, ",") {
        const Stance stance = parameter_stance(reading->known, word);
        if (stance == STANCE_DEFAULT)
            reading->is_foreign = true;
        else if (reading->stance == STANCE_DEFAULT || !strings_contain(&reading->known->additions, word))
            reading->stance = stance;
    }
}

static void read_value(const Knowledge *knowledge, Reading *reading) {
    const Parameter *parameter = reading->parameter;
    const ParameterInfo *known = reading->known;
    const ValueInfo *value = knowledge_value(knowledge, parameter->name, parameter->value);

    reading->stance =
        known->alone != STANCE_DEFAULT ? known->alone : parameter_stance(known, parameter->value);
    if (reading->stance == STANCE_DEFAULT && known->additions.count > 0 && strchr(parameter->value, ','))
        read_list(reading);
    reading->stops_smt = (value && value->stops_smt) || strstr(parameter->value, "nosmt");
    if (reading->stance == STANCE_DEFAULT)
        reject_value(reading);
}

/* x86's early parser knows no quotes, no "--" and no hyphen for an underscore. */
static void read_syntax(Reading *reading, const Cpu *cpu, int version) {
    static const char *const misplaced[PLACE_COUNT] = {
        [PLACE_AFTER_DASHES] = "it stands after '--', so it goes to init",
        [PLACE_INSIDE_QUOTES] = "it stands inside another parameter's quotes",
        [PLACE_GLUED] = "it is glued to the word before it; a space is missing",
    };
    const Parameter *parameter = reading->parameter;
    const ParameterInfo *known = reading->known;
    const bool early = cpu_may_be_x86(cpu) && version > 0 && version < known->early_until;
    const char *early_fault = !streq(parameter->name, known->heading.name)             ? "with underscores"
                              : parameter->quoted                                      ? "without quotes"
                              : known->alone != STANCE_DEFAULT && parameter->has_value ? "without a value"
                                                                                       : NULL;

    if (cpu->architecture != ARCHITECTURE_UNKNOWN && !(known->architectures & 1U << cpu->architecture))
        reading_reject(reading, "it does not exist on %s", architecture_names[cpu->architecture]);
    else if (parameter->place == PLACE_GLUED || (!early && parameter->place != PLACE_KERNEL))
        reading_reject(reading, "%s", misplaced[parameter->place]);
    else if (early && early_fault)
        reading_reject(reading, "this kernel takes %s only %s", known->heading.name, early_fault);
    else if (version > 0 && version < known->since)
        reading_reject(reading, "this kernel is too old to have it");
}

Readings readings_make(const Knowledge *knowledge, const Parameters *parameters, const Cpu *cpu,
                       int version) {
    Readings readings = {0};

    FOREACH (parameter, parameters) {
        Reading *reading = LIST_ADD(&readings);
        *reading = (Reading){parameter, knowledge_parameter(knowledge, parameter->name), .accepted = true};
        if (!reading->known) {
            const ParameterInfo *meant = knowledge_parameter_near(knowledge, parameter->name);
            reading_reject(reading, "the kernel has no such parameter; the nearest is '%s'",
                           meant ? meant->heading.name : "mitigations");
            continue;
        }
        read_syntax(reading, cpu, version);
        reading->is_parsed = reading->accepted;
        if (reading->is_parsed && reading_is_for(reading, PROTECTION_ALL))
            read_umbrella(reading, cpu, version);
        else if (reading->is_parsed)
            read_value(knowledge, reading);
    }
    return readings;
}
