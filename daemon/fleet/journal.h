/* Reads mitaudit's entries from one journal file into a fleet. */
#pragma once

#include "fleet/fleet.h"

#define JOURNAL_MAGIC "LPKSHHRH"

typedef struct Source {
    const char *path;
    int fd;
    int64_t modified_us;
    int64_t now_us;
} Source;

/* A file with a torn end gives what comes before the tear, and a warning. On failure, too, the fleet keeps
 * what could be read. */
int journal_read(Fleet *fleet, const Source *source, Error *error);
