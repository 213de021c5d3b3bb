/* systemd-boot's choice among entry files and unified kernel images. */
#pragma once

#include "boot/choice.h"

/* Entries alone may be GRUB's; only loader.conf or the loader's own program show systemd-boot. */
bool systemd_boot_has_files(const char *root);
bool systemd_boot_is_installed(const char *root);

int systemd_boot_choose(const char *root, Choice *ret, Error *error);
