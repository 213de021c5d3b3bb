/* Which grub.cfg GRUB reads on this machine. Files that nothing reads any more are common. */
#pragma once

#include "base/error.h"

/* Gives its path below the root, or leaves NULL if there is none. */
int grub_find_config(const char *root, char **ret, Error *error);
