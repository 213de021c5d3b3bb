/* The textfile for node_exporter.
 *
 * Its folder usually belongs to root, so the sandboxed service writes in its state folder, and a unit of
 * its own links the file into place. */
#pragma once

#include "base/error.h"

#define METRICS_FILE "mitaudit.prom"

/* Makes, moves or, with a directory of NULL, removes the link. `record` is a link of our own that
 * remembers where it is, so that nothing is left behind in another program's folder. */
int metrics_link(const char *directory, const char *state_folder, const char *record, Error *error);
