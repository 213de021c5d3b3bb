/* Reads the shipped flaw files and a site's own. */
#pragma once

#include "knowledge/knowledge.h"

/* Resolves the names that join sections to each other and to the kernel's rules, and refuses one that
 * dangles. */

/* A name that the kernel's rules in kernel/ use, and that a file must therefore have. */
typedef struct RuleName {
    const char *file;
    const char *name;      /* of a protection or a part */
    bool is_optional;      /* release 1.1.0 took a site's copy without it */
    const char *technique; /* of that part; may be NULL */
} RuleName;

typedef struct RuleNames {
    const RuleName *protections; /* by ProtectionId */
    size_t protection_count;
    const RuleName *parts;
    size_t part_count;
} RuleNames;

/* Derives the knowledge's lists from its files. On failure it gives the file in which the name stands. */
int knowledge_link(Knowledge *knowledge, const RuleNames *rules, Flaw **ret_culprit, Error *error);
void knowledge_unlink(Knowledge *knowledge);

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
