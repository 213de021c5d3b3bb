/* GRUB's variables and the expansion of words, keeping track of what only GRUB itself could know. */
#pragma once

#include "knowledge/knowledge.h"

#define GRUB_LIMIT_VARIABLES 1024
#define GRUB_LIMIT_VALUE_BYTES 16384

typedef enum Doubt {
    DOUBT_NONE,
    DOUBT_UNSET,  /* empty, unless something that we did not see has set it */
    DOUBT_VARIES, /* one of the values that the text lists */
    DOUBT_OPAQUE,
} Doubt;

typedef struct Variable {
    char *name;
    char *value;
    Doubt doubt;
} Variable;

typedef LIST(Variable) Variables;

void variables_clear(Variables *variables);

/* An assignment that may not run leaves both values possible. */
void variable_set(Variables *variables, const char *name, const char *value, Doubt doubt, bool certain);
const Variable *variable_find(const Variables *variables, const char *name);

/* Appends the fields that one word becomes. Returns the greatest doubt of any variable in it. */
Doubt word_expand(const Variables *variables, const char *word, Strings *fields);

/* Whether doubt about this word could hide a mitigation parameter. */
bool word_may_hide_parameter(const Knowledge *knowledge, const Variables *variables, const char *word);
