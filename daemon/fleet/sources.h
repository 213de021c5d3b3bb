/* Reads journal files and saved `status --json` files into a fleet. */
#pragma once

#include "fleet/fleet.h"

#define FLEET_LIMIT_FILES 1000000
#define FLEET_LIMIT_DEPTH 16

typedef void (*Progress)(size_t done, size_t total);

/* A path that does not exist is an error. A file that cannot be read is named in the fleet's `skipped`. */
int fleet_read(Fleet *fleet, const Strings *paths, Progress progress, Error *error);
