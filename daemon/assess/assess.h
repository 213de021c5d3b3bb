/* Knowledge and a snapshot go in, and one assessment comes out. */
#pragma once

#include "assess/assessment.h"

/* Takes the snapshot over. With an earlier assessment of the same machine, it carries over the lines that
 * are unreadable now, or that say less because KVM is idle: a loss in the meantime then still shows, and a
 * virtual machine starting is no change. */
Assessment assess(const Knowledge *knowledge, Snapshot *snapshot, const Assessment *earlier);

/* The last step of that: derives openings and mechanisms from the statuses and the settings. */
void assessment_conclude(Assessment *assessment);

/* Judges the same snapshot anew. */
void assessment_renew(Assessment *assessment, const Knowledge *knowledge);

/* What a line that was stored earlier means by today's knowledge. */
Status assess_stored_line(const Knowledge *knowledge, const char *flaw, const char *line);
