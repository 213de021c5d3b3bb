/* The record of an update that changed no protection: evidence that it was looked at. */
#pragma once

#include "state/state.h"

/* Compares `before` with the state's assessment. Does nothing unless the kernel, the microcode or a
 * parameter differs. */
void update_record(State *state, const Assessment *before, const Baselines *baselines);
