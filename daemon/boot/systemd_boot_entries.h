/* The entries that systemd-boot would list: entry files and unified images, less those it cannot start. */
#pragma once

#include "boot/bls.h"

/* In no particular order. Fails if there is none. */
int systemd_boot_read_entries(const char *root, BlsEntries *entries, Error *error);
