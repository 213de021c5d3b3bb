/* Resolves the names that join sections to each other and to the kernel's rules, and refuses one that
 * dangles. */
#pragma once

#include "knowledge/knowledge.h"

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
