/* Reads the shipped flaw files and a site's own. */
#pragma once

#include "knowledge/links.h"

#define FLAW_FILE_LIMIT 256 /* in one folder */

/* A file with any problem is described in the problems and left out, and a shipped file that it was to
 * replace stays. The result is usable even if no file could be read. The site's folder may be NULL or
 * missing. */
Knowledge *knowledge_load(const char *shipped_folder, const char *site_folder, const RuleNames *rules,
                          Strings *problems);

void knowledge_release(Knowledge **knowledge);
#define AUTO_KNOWLEDGE CLEANUP(knowledge_release)
