/* Fills in what a line does not tell just now, because it is unreadable or KVM is idle. */
#pragma once

#include "assess/assessment.h"

/* Keeps the earlier files as unreadable ones, if all have gone at once. */
void remember_files(Snapshot *snapshot, const Snapshot *earlier);
/* Applies the lines that the snapshot already carries. */
void remember_stored_lines(Assessment *assessment);
/* Notes further ones in the snapshot, and applies them. Returns whether there were any. */
bool remember_earlier_lines(Assessment *assessment, const Assessment *earlier);
