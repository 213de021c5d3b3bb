/* GRUB's choice: the default, saved or one-time entry of the menu that grub.cfg builds. */
#pragma once

#include "boot/choice.h"

/* `config` is the path of grub.cfg below the root. */
int grub_choose(const char *root, const char *config, Choice *ret, Error *error);
