/* Reads the shipped flaw files and a site's own. */
#pragma once

#include "knowledge/links.h"

#define FLAW_FILE_LIMIT 256 /* in one folder */

/* A shipped file as the build has read it. Reading them all would take longer than the rest of `status`.
 * Linking writes to these, so of the results that share them only the latest is whole. */
typedef struct BuiltInFlaw {
    Flaw *flaw; /* NULL ends the table */
    int64_t file_size;
} BuiltInFlaw;

extern const BuiltInFlaw built_in_flaws[];

/* A file with any problem is described in the problems and left out, and a shipped file that it was to
 * replace stays. The result is usable even if no file could be read. The site's folder may be NULL or
 * missing, and so may `built_in`, which stands in for the shipped files that have not changed since the
 * build. */
Knowledge *knowledge_load(const char *shipped_folder, const BuiltInFlaw *built_in, const char *site_folder,
                          const RuleNames *rules, Strings *problems);

void knowledge_release(Knowledge **knowledge);
#define AUTO_KNOWLEDGE CLEANUP(knowledge_release)
