/* All that the flaw files say, with every name in them resolved. load.h fills it. */
#pragma once

#include "knowledge/flaw.h"

/* 128, and four that only the kernel's rules name. */
#define PROTECTION_LIMIT 132

typedef struct Knowledge {
    LIST(Flaw *) flaws; /* sorted by name */
    Flaw *common;       /* NULL if that file is missing */
    /* By ProtectionId. Those that the kernel's rules name come first, and are there even without a file. */
    LIST(Protection *) protections;
    LIST(const ParameterInfo *) parameters;
    LIST(const ValueInfo *) values;
    LIST(const BuildRule *) builds;
    Strings cpu_flags; /* that any file asks for */
} Knowledge;

#define FOREACH_PROTECTION(id, knowledge) \
    for (ProtectionId id = 0; (id) < (knowledge)->protections.count; (id)++)

static inline const Protection *knowledge_protection(const Knowledge *knowledge, ProtectionId id) {
    return knowledge->protections.items[id];
}

/* The name that people know, or else the kernel's. The flaw may be NULL. */
static inline const char *flaw_title(const Flaw *flaw, const char *name) {
    return flaw ? flaw->title : name;
}

/* By the name of its file. */
const Flaw *knowledge_flaw(const Knowledge *knowledge, const char *name);

/* What someone means by a name. Some names and CVEs mean one part of a flaw's line. */
typedef struct FlawQuery {
    const Flaw *flaw;
    const PartInfo *part;
} FlawQuery;

/* Takes a file name, a common name or a CVE, however it is capitalised or hyphenated. */
FlawQuery knowledge_find(const Knowledge *knowledge, const char *query);

/* The flaw may be NULL. */
const HiddenCve *flaw_hidden_cve(const Flaw *flaw, const char *query);

/* These look in the flaw's own file and then in the common one. The flaw may be NULL. */
const PartInfo *knowledge_part(const Knowledge *knowledge, const Flaw *flaw, const char *name);
const Phrase *knowledge_phrase_of_technique(const Knowledge *knowledge, const Flaw *flaw, const char *part,
                                            const char *technique);

/* Its own and its parts', sorted. The flaw may be NULL. */
void flaw_cves(const Flaw *flaw, Strings *ret);

const ParameterInfo *knowledge_parameter(const Knowledge *knowledge, const char *name);
/* Lower case, and without hyphens, underscores and quotes. */
void parameter_name_squeeze(char *array, size_t size, const char *name);
/* The parameter that a wrong name was probably meant to be, or NULL. */
const ParameterInfo *knowledge_parameter_near(const Knowledge *knowledge, const char *name);
const ValueInfo *knowledge_value(const Knowledge *knowledge, const char *name, const char *value);

/* For a Kconfig name without "CONFIG_". */
bool build_rule_has_name(const BuildRule *rule, const char *name);
const BuildRule *knowledge_build_rule(const Knowledge *knowledge, const char *name);
bool knowledge_has_build_option(const Knowledge *knowledge, const char *name);
