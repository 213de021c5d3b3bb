/* An installed kernel's configuration file. */
#pragma once

#include "machine/build_options.h"

/* What it says beside its mitigation options. */
typedef struct BuiltIn {
    char *cmdline; /* comes before the loader's */
    bool replaces_cmdline;
    bool has_microcode;
} BuiltIn;

void built_in_clear(BuiltIn *built_in);

/* Adds the options that the flaw files name. The image's path may be NULL. */
BuiltIn kernel_config_read(const Knowledge *knowledge, const char *root, const char *release,
                           const char *image_path, BuildOptions *build);
