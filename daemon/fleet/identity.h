/* Tells a renamed host from clones that kept their image's machine id. Merging clones would hide a machine,
 * and splitting a renamed host would leave one that is silent for ever. What is only inferred is said. */
#pragma once

#include "fleet/host.h"

typedef LIST(FleetHost *) Hosts;

/* Takes one entry for each machine id and name, and sets `renamed_to` in those that are earlier names. The
 * list is reordered. */
void identities_resolve(Hosts *hosts, Pool *pool, Strings *warnings);

/* "a, b, c and 12 more" */
char *host_names(const HostList *hosts, size_t limit);
