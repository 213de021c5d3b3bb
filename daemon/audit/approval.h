/* Which changes an admin has announced with a waiver, so that they raise no alert. */
#pragma once

#include "audit/waiver.h"

/* Marks the changes that a waiver for a parameter or for the microcode announced. */
void waivers_approve(const Waivers *waivers, const Assessment *before, const Assessment *after, Diff *diff);
