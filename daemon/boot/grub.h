/* GRUB's choice: the default, saved or one-time entry of the menu that grub.cfg builds. */
#pragma once

#include "boot/entry.h"

/* The path below the root, or NULL if there is none. */
int grub_find_config(const char *root, char **ret, Error *error);

int grub_choose(const Knowledge *knowledge, const char *root, const char *config, Choice *ret, Error *error);
