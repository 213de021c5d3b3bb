/* Reads one flaw file. The names that join its sections are resolved later, in load.c. */
#pragma once

#include "knowledge/keys.h"

typedef struct FlawSection {
    const char *name;
    const Key *keys;
    size_t key_count;
    /* The list in Flaw that gets a row for each such section. Without rows, the keys are the flaw's own. */
    size_t list_offset;
    const char *list_member;
    size_t row_size;
    bool needs_name;
    void (*preset)(void *row);
} FlawSection;

#define FLAW_SECTION_COUNT 15
extern const FlawSection flaw_sections[FLAW_SECTION_COUNT];

/* Any of Flaw's lists. Each row begins with its Heading. */
typedef struct __attribute__((may_alias)) SectionRows {
    char *items;
    size_t count;
} SectionRows;

/* The flaw takes its name from the path. Gives NULL if the file has any problem. */
Flaw *flaw_from_text(const char *path, char *text, Strings *problems);
void flaw_free(Flaw *flaw);
