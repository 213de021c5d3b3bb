/* mitaudit.conf and its drop-ins, and where the program finds its other files. */
#pragma once

#include "audit/policy.h"
#include "cost/baseline.h"

#define CONFIG_LIMIT_FILES 256
#define CONFIG_LIMIT_WAIVERS 1024

typedef struct Config {
    int64_t audit_interval_s;
    bool probes_enabled;
    int64_t probe_interval_s;
    Policy policy;
    int64_t hook_timeout_s;
    char *metrics_directory;
    char *baselines_directory; /* in place of the shipped ones */

    char *folder; /* holds hooks.d/ and baselines/ */
    Strings files;
} Config;

void config_clear(Config *config);
#define AUTO_CONFIG CLEANUP(config_clear)

Config config_defaults(void);

/* A path of NULL is the default one, which need not exist. What cannot be read is left at its default
 * and described in the problems. */
void config_load(const char *path, Config *ret, Strings *problems);
void config_add_text(Config *config, const char *path, char *text, Strings *problems);

/* Every setting in force: {"section": {"key": "value"}}. */
void config_to_json(const Config *config, Json *object);

void config_load_baselines(const Config *config, Baselines *baselines, Strings *problems);

/* These find their file in the build folder too, so that the program runs uninstalled. */
char *program_path(void);
char *probe_program_path(void);
