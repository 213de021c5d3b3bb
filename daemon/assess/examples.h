/* Tries the example that each phrase and parameter of the flaw files carries. */
#pragma once

#include "knowledge/knowledge.h"

/* Describes each one that does not come out as its file says. Returns how many it tried. */
size_t examples_check(const Knowledge *knowledge, Strings *problems);
