#include "state/installed.h"

#include "base/file.h"
#include "build_config.h"
#include "cost/baseline_file.h"

char *program_path(void) {
    char *path = realpath("/proc/self/exe", NULL);

    return path ? path : string_copy(MITAUDIT_BIN_DIR "/mitaudit");
}

static char *beside_program_or(const char *name, const char *installed) {
    AUTO_FREE char *program = program_path(), *folder = path_parent(program);

    return path_exists(folder, name) ? path_join(folder, name) : string_copy(installed);
}

char *helper_program_path(const char *name) {
    AUTO_FREE char *installed = path_join(MITAUDIT_LIBEXEC_DIR, name);

    return beside_program_or(name, installed);
}

void load_baselines(const Config *config, Baselines *baselines, Strings *problems) {
    AUTO_FREE char *site = path_join(config->folder, "baselines");

    baselines_load(baselines, config->baselines_directory, site, problems);
}

Knowledge *load_knowledge(const char *config_path, Strings *problems) {
    AUTO_FREE char *shipped = beside_program_or("conf/flaws", MITAUDIT_DATA_DIR "/flaws");
    AUTO_FREE char *folder = path_parent(or_else(config_path, MITAUDIT_CONFIG_FILE));
    AUTO_FREE char *site = path_join(folder, "flaws");

    return knowledge_load(shipped, built_in_flaws, site, &rule_names, problems);
}
