/* The command line that systemd's stub gives the kernel inside a unified image. */
#pragma once

#include "boot/choice.h"

/* For the choice's image_path. `options` are those of the loader's entry, or NULL. */
int unified_image_describe(const char *root, const char *options, Choice *choice, Error *error);
