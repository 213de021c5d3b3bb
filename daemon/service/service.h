/* The daemon: an event loop around the auditor. */
#pragma once

#include "base/error.h"

typedef struct ServiceOptions {
    const char *config_path; /* NULL for the default */
    const char *root;
    const char *state_folder; /* NULL: remember nothing */
    bool once;
    bool json;
} ServiceOptions;

/* Returns when told to stop or, with `once`, when all is done. It fails only if it cannot audit at all,
 * if another daemon has the state folder, or if a single run could not save what it found. */
int service_run(const ServiceOptions *options, Error *error);
