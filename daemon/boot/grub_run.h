/* Runs a GRUB script as far as needed to build its menu or to find an entry's kernel.
 *
 * A condition that depends on the hardware cannot be decided, so both branches run, and whatever they set
 * is marked as doubtful. */
#pragma once

#include "boot/grub_state.h"

int grub_run_file(Grub *grub, const char *path, bool certain, Error *error);
int grub_run_block(Grub *grub, Block block, bool certain, Error *error);
