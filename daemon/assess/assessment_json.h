/* An assessment as JSON. Verdicts and effects are written for readers only: snapshot_from_json() takes the
 * raw facts back, so that a file from another release is judged by this one's rules. */
#pragma once

#include "assess/assessment.h"

/* Adds the keys that `status --json` has for the machine. */
void assessment_to_json(const Assessment *assessment, Json *object);
/* Each flaw without a status file, by its name. */
void derived_to_json(const Assessment *assessment, Json *object);
/* The parameters, each with its effect. */
void effects_to_json(const Assessment *assessment, Json *array);
/* Adds "cves". The flaw may be NULL. */
void flaw_cves_to_json(const Flaw *flaw, Json *object);
