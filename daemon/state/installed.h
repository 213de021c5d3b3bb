/* Finds the program's other files: where they are installed, or else in the build folder, so that it runs
 * uninstalled too. */
#pragma once

#include "state/config.h"

char *program_path(void);
char *helper_program_path(const char *name);

/* The shipped flaw files, and the site's beside the configuration file, whose path may be NULL. */
Knowledge *load_knowledge(const char *config_path, Strings *problems);
void load_baselines(const Config *config, Baselines *baselines, Strings *problems);
