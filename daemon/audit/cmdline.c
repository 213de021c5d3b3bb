#include "audit/cmdline.h"

#include <ctype.h>
#include <stdio.h>

#include "audit/controls.h"

const char *const effect_names[EFFECT_COUNT] = {
    [EFFECT_APPLIED] = "applied",
    [EFFECT_REDUNDANT] = "redundant",
    [EFFECT_OVERRIDDEN] = "overridden",
    [EFFECT_IGNORED] = "ignored",
};

static const char *const place_names[PLACE_COUNT] = {
    [PLACE_KERNEL] = "kernel",
    [PLACE_AFTER_DASHES] = "after-dashes",
    [PLACE_INSIDE_QUOTES] = "inside-quotes",
};

/* Cuts off one word. Only double quotes protect white space, and there are no escapes. */
static char *next_word(char **rest) {
    char *word = *rest;
    bool in_quotes = false;

    while (isspace((unsigned char)*word))
        word++;
    char *end = word;
    for (; *end && (in_quotes || !isspace((unsigned char)*end)); end++)
        in_quotes ^= *end == '"';
    *rest = *end ? end + 1 : end;
    *end = '\0';
    return *word ? word : NULL;
}

/* Quotes count around the whole word or around the value. */
static Parameter split_word(const char *word, Place place) {
    AUTO_FREE char *copy = string_copy(word);
    Parameter parameter = {.place = place, .quoted = copy[0] == '"'};
    char *name = copy + parameter.quoted, *value = strchr(name, '=');

    if (value && value[1] == '"')
        parameter.quoted = true;
    if (parameter.quoted && ends_with(value ? value + 1 : name, "\""))
        copy[strlen(copy) - 1] = '\0';
    if (value) {
        *value++ = '\0';
        value += *value == '"';
        /* An unclosed quote would make the whole rest of the line part of this value. */
        const int length = (int)strcspn(value, " \t\n");
        AUTO_FREE char *shown = string_format("%.*s%s", length, value, value[length] ? " ..." : "");
        STRING_SET(parameter.value, shown);
        parameter.has_value = true;
    }
    STRING_SET(parameter.name, name);
    return parameter;
}

static void add_quoted_words(char *word, Parameters *parameters) {
    char *inside = strpbrk(word, " \t");

    if (!inside)
        return;
    FOREACH_WORD (inner, inside, " \t") {
        const Parameter parameter = split_word(inner, PLACE_INSIDE_QUOTES);
        const Switch *known = switch_by_name(parameter.name);
        if (known && known->early_until > 0 && parameters->count <= PARAMETER_LIMIT)
            *LIST_ADD(parameters) = parameter;
    }
}

static int too_many(Error *error) {
    return error_set(error, E2BIG, "more than the limit of %d mitigation parameters", PARAMETER_LIMIT);
}

int cmdline_parse(const char *cmdline, Parameters *parameters, Error *error) {
    AUTO_FREE char *copy = string_copy(cmdline);
    Place place = PLACE_KERNEL;
    char *rest = copy;

    for (char *word = next_word(&rest); word; word = next_word(&rest)) {
        const Parameter parameter = split_word(word, place);
        if (streq(parameter.name, "--") && !parameter.has_value)
            place = PLACE_AFTER_DASHES;
        else if (switch_by_name(parameter.name) || switch_near(parameter.name))
            *LIST_ADD(parameters) = parameter;
        add_quoted_words(word, parameters);
        if (parameters->count > PARAMETER_LIMIT)
            return too_many(error);
    }
    return 0;
}

ParameterText parameter_format(const Parameter *parameter) {
    ParameterText result;

    snprintf(result.text, sizeof result.text, "%s%s%s", parameter->name, parameter->has_value ? "=" : "",
             parameter->value);
    return result;
}

static bool parameter_equal(const Parameter *a, const Parameter *b) {
    return streq(a->name, b->name) && streq(a->value, b->value) && a->has_value == b->has_value &&
           a->quoted == b->quoted && a->place == b->place;
}

bool parameters_equal(const Parameters *a, const Parameters *b) {
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!parameter_equal(&a->items[i], &b->items[i]))
            return false;
    return a->count == b->count;
}

bool parameters_contain(const Parameters *parameters, const Parameter *wanted) {
    FOREACH (parameter, parameters)
        if (parameter_equal(parameter, wanted))
            return true;
    return false;
}

char *parameters_join(const Parameters *parameters) {
    Text text = {0};

    FOREACH (parameter, parameters) {
        text_separate(&text, " ");
        text_add(&text, "%s", parameter_format(parameter).text);
    }
    return text_take(&text);
}

void parameters_to_json(const Parameters *parameters, Json *array) {
    FOREACH (parameter, parameters) {
        Json *json = json_append_object(array);
        json_put_string(json, "name", parameter->name);
        json_put(json, "value",
                 parameter->has_value ? allocated(json_object_new_string(parameter->value)) : NULL);
        json_put_string(json, "effect", effect_names[parameter->effect]);
        json_put_string(json, "reason", parameter->reason);
        json_put_string(json, "place", place_names[parameter->place]);
        json_put_bool(json, "quoted", parameter->quoted);
    }
}

int parameters_from_json(Json *array, Parameters *parameters, Error *error) {
    if (json_length(array) > PARAMETER_LIMIT)
        return too_many(error);
    JSON_FOREACH (json, array) {
        const char *value = json_get_string(json, "value");
        const int place = NAME_LOOKUP(place_names, json_get_string(json, "place"));
        if (!json_get_string(json, "name"))
            return error_set(error, EBADMSG, "a parameter has no name");

        Parameter *parameter = LIST_ADD(parameters);
        STRING_SET(parameter->name, json_get_string(json, "name"));
        STRING_SET(parameter->value, value);
        parameter->has_value = value != NULL;
        parameter->quoted = json_get_bool(json, "quoted");
        parameter->place = place < 0 ? PLACE_KERNEL : (Place)place;
    }
    return 0;
}
