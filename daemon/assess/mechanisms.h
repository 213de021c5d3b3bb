/* Which mechanisms run: those that each line implies, less what they share. */
#pragma once

#include "assess/assessment.h"

/* Sets each flaw's mechanisms and the whole machine's. */
void mechanisms_find(Assessment *assessment);
