/* Compares two assessments of one machine. */
#pragma once

#include "audit/diff.h"

/* Adds to the changes that the diff may already have, sorts them, and finds their causes. The diff points
 * into the knowledge. */
void assessments_compare(const Assessment *before, const Assessment *after, Diff *diff);
