/* Splits a GRUB script into statements and pairs up its blocks. Words keep their quotes. */
#pragma once

#include "base/error.h"
#include "base/text.h"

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
