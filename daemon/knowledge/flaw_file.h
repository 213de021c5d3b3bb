/* Reads one flaw file. The names that join its sections are resolved later, in links.c. */
#pragma once

#include "knowledge/flaw.h"

/* The flaw takes its name from the path. Gives NULL if the file has any problem. */
Flaw *flaw_from_text(const char *path, char *text, Strings *problems);
void flaw_free(Flaw *flaw);
