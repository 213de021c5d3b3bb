/* Turns a result of the Phoronix Test Suite, as its `result-file-to-json` exports one, into a site baseline.
 *
 * The names of the file, its runs and its user may be personal, and are not copied. */
#pragma once

#include "assess/assessment.h"
#include "cost/baseline.h"

typedef struct ImportRequest {
    const char *path;
    const char *on; /* the runs' names; NULL finds them by their status lines */
    const char *off;
    const Assessment *machine;
    const Baselines *baselines; /* whose tests it knows */
} ImportRequest;

typedef struct Import {
    Text file;
    size_t test_count; /* that have a class, and so count */
    size_t unknown_count;
    Strings runs; /* a line about each, where it fails for want of a pair */
} Import;

void import_clear(Import *import);

int phoronix_import(const ImportRequest *request, Import *ret, Error *error);
