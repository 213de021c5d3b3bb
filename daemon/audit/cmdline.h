/* Splits a kernel command line as the kernel does, and keeps only what concerns mitigations: the rest
 * holds disk ids and sometimes secrets. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define PARAMETER_LIMIT 512

typedef enum Effect {
    EFFECT_APPLIED,
    EFFECT_REDUNDANT,
    EFFECT_OVERRIDDEN,
    EFFECT_IGNORED,
    EFFECT_COUNT,
} Effect;

extern const char *const effect_names[EFFECT_COUNT];

typedef enum Place {
    PLACE_KERNEL,
    PLACE_AFTER_DASHES,
    PLACE_INSIDE_QUOTES, /* within another parameter's value, where only x86's early parser looks */
    PLACE_COUNT,
} Place;

typedef struct Parameter {
    char name[64]; /* as typed */
    char value[128];
    bool has_value;
    bool quoted;
    Place place;

    /* Set by parameters_judge(). */
    Effect effect;
    char reason[192];
} Parameter;

typedef LIST(Parameter) Parameters;

static inline void parameters_clear(Parameters *parameters) {
    LIST_CLEAR(parameters);
}

/* Appends. */
int cmdline_parse(const char *cmdline, Parameters *parameters, Error *error);

typedef struct ParameterText {
    char text[200];
} ParameterText;

ParameterText parameter_format(const Parameter *parameter);
bool parameters_equal(const Parameters *a, const Parameters *b);
bool parameters_contain(const Parameters *parameters, const Parameter *wanted);
char *parameters_join(const Parameters *parameters);

void parameters_to_json(const Parameters *parameters, Json *array);
int parameters_from_json(Json *array, Parameters *parameters, Error *error);
