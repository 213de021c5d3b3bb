/* INI files as people type them.
 *
 * inih parses each setting, a line at a time. So an indented line continues nothing, and a mistake has its
 * line number. It says nothing about an empty section, so the headers are read here. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#define INI_LIMIT_BYTES ((size_t)1024 * 1024)
#define INI_LIMIT_PROBLEMS 20

typedef struct IniLine {
    const char *section;  /* first word of the header, in lower case */
    const char *argument; /* the rest of the header, as typed */
    const char *key;      /* in lower case; NULL for the header itself */
    const char *value;
    const char *path;
    unsigned number;
    bool unreadable; /* only a note that a line of this section was lost; it is already reported */
} IniLine;

/* "PATH:LINE" */
char *ini_place(const IniLine *line);

/* A header that the handler refuses takes its keys with it. */
typedef int (*IniHandler)(void *userdata, const IniLine *line, Error *error);

/* Goes on after a bad line, and adds "PATH:LINE: cause" to the problems for each. */
void ini_read_text(const char *path, char *text, IniHandler handler, void *userdata, Strings *problems);

int ini_parse_bool(const char *value, bool *ret, Error *error);

/* "unknown KIND 'NAME'", with the nearest of the space-separated choices, or else all of them. */
int ini_unknown(Error *error, const char *kind, const char *name, const char *choices);
