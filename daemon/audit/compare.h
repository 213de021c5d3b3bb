/* Compares two assessments of one machine. */
#pragma once

#include "audit/diff.h"

/* Adds to the changes that the diff may already have, sorts them, and finds their causes. The diff points
 * into the knowledge. */
void assessments_compare(const Assessment *before, const Assessment *after, Diff *diff);

/* From the keys of `diff --json`: the causes, and of each change its name, kind, cause and approval. Releases
 * before 1.2 named no cause for a change, so it is decided here, from the lines that they did record. */
void diff_from_json(const Knowledge *knowledge, Json *object, Diff *ret);
