/* A boot that has not happened: its kernel, parameters and build options. */
#pragma once

#include "machine/build_options.h"
#include "machine/cmdline.h"

typedef struct BootPlan {
    const char *kernel; /* empty for the running one */
    const Parameters *parameters;
    const BuildOptions *build;
    const BuildOptions *running_build;
} BootPlan;
