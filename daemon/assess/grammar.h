/* Takes the kernel's status lines apart, by the phrases of the flaw files. */
#pragma once

#include "assess/status.h"

/* The flaw is NULL if it has no flaw file. A line of NULL is one that could not be read. */
Status status_parse(const Knowledge *knowledge, const Flaw *flaw, const char *line);

/* Whether parsing the line takes this very phrase. */
bool line_uses_phrase(const Knowledge *knowledge, const Flaw *flaw, const char *line, const Phrase *phrase);

/* The part that a phrase stands for in this flaw's line. */
Part part_of_phrase(const Knowledge *knowledge, const Flaw *flaw, const Phrase *phrase);
