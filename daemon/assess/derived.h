/* Judges the flaws for which no kernel has a status file, from the CPU's signature, its microcode revision,
 * its flags and the kernel's version. */
#pragma once

#include "assess/assessment.h"

/* After the reported flaws have been explained. */
void derived_judge(const Assessment *assessment, AssessedFlaw *flaw);
