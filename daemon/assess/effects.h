/* What each boot parameter really did. */
#pragma once

#include "assess/rules.h"
#include "assess/seen.h"

/* Sets the assessment's effects and settings, and the build option that each flaw lacks. */
void parameters_judge(Assessment *assessment);
/* The same by a ruling that is already made, on the assessment's own parameters. */
void effects_set(Assessment *assessment, const Ruling *ruling);
/* After that, for a prediction: which flaws another kernel knows cannot be read off the running one. */
void effects_allow_for_other_kernel(Assessment *next, const Ruling *ruling);

/* The parameter that leaves this protection wholly or partly open in this flaw's line, or NULL. */
const Parameter *protection_opened_by(const Assessment *assessment, ProtectionId id,
                                      const AssessedFlaw *flaw);
