/* Which loader starts this machine, and what it will start next. */
#pragma once

#include "boot/choice.h"

#define LOADER_GRUB "grub"
#define LOADER_SYSTEMD_BOOT "systemd-boot"
#define LOADER_OSTREE "ostree" /* for a deployment that has no entry yet */

int loader_choose(const char *root, const char **ret_name, Choice *ret, Error *error);
