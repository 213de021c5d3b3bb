/* Splits a GRUB script into statements and pairs up its blocks. Words keep their quotes. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* GRUB's variables and the expansion of words, keeping track of what only GRUB itself could know. */

#define GRUB_LIMIT_VARIABLES 1024
#define GRUB_LIMIT_VALUE_BYTES 16384

/* From least to most doubt; the code compares them. */
typedef enum Doubt {
    DOUBT_NONE,
    DOUBT_UNSET,  /* empty, unless something that we did not see has set it */
    DOUBT_VARIES, /* one of the values that the text lists */
    DOUBT_OPAQUE, /* anything */
} Doubt;

typedef struct Variable {
    char *name;
    char *value;
    Doubt doubt;
    Tristate exported;
} Variable;

typedef LIST(Variable) Variables;

void variables_clear(Variables *variables);

/* An assignment that may not run leaves both values possible. */
void variable_set(Variables *variables, const char *name, const char *value, Doubt doubt, bool certain);
const Variable *variable_find(const Variables *variables, const char *name);
void variable_export(Variables *variables, const char *name, Tristate exported);

/* What a submenu or a configfile starts with: variables that were not exported are empty there. */
Variables variables_inherit(const Variables *outer, bool may_inherit_all);

/* Appends the fields that one word becomes. Returns the greatest doubt of any variable in it. */
Doubt word_expand(const Variables *variables, const char *word, Strings *fields);

/* For a word of the kernel's line. If it is in doubt, gives what DoubtfulWord calls `possible`. */
bool word_is_doubtful(const Variables *variables, const char *word, char **ret_possible);

#define GRUB_LIMIT_DEPTH 32
#define GRUB_LIMIT_WORDS 400000

/* A keyword or a brace is a statement of its own. */
typedef struct Statement {
    Strings words;
    size_t next; /* for those that open or continue a block: where its next keyword or its '}' is */
} Statement;

typedef LIST(Statement) Script;

void script_clear(Script *script);
int script_parse(const char *text, Script *ret, Error *error);
