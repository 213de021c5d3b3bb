/* What each boot parameter really did. */
#pragma once

#include "assess/assessment.h"

/* From the assessment's model: its effects, and the build option that each flaw lacks. */
void effects_find(Assessment *assessment);
/* After that, for a prediction: which flaws another kernel knows cannot be read off the running one. */
void effects_allow_for_other_kernel(Assessment *next);

/* The parameter that leaves this protection wholly or partly open in this flaw's line, or NULL. */
const Parameter *protection_opened_by(const Assessment *assessment, ProtectionId id,
                                      const AssessedFlaw *flaw);
