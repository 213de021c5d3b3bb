/* Ranks what differs between two snapshots by how well it explains their worst changes. */
#pragma once

#include "audit/diff.h"

/* The diff's changes are sorted, worst first. */
void causes_find(Diff *diff, const Assessment *before, const Assessment *after);
