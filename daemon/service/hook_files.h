/* Which files in hooks.d are hooks, and why the others are not. */
#pragma once

#include <pwd.h>

#include "state/deliveries.h"

#define HOOK_LIMIT 64 /* in each folder */

typedef enum HookUse {
    HOOK_RUNS,
    HOOK_NOT_EXECUTABLE, /* more likely a mistake than not, so the service says so */
    HOOK_IGNORED,
} HookUse;

typedef struct HookFile {
    char *name; /* below hooks.d: "mail" or "policy/mail" */
    char *path;
    Audience audience;
    HookUse use;
    const char *reason; /* why it does not run */
} HookFile;

typedef LIST(HookFile) HookFiles;

void hook_files_clear(HookFiles *files);

/* Adds the files of one audience's folder, sorted. A folder that does not exist is empty. */
int hook_files_list(const char *config_folder, Audience audience, HookFiles *files, Error *error);

/* Says which audiences have a hook, and describes the files that lack only their execute bit. */
void hook_files_survey(const char *config_folder, bool ret_any[AUDIENCE_COUNT], Strings *problems);

/* Why starting this hook is bound to fail, or NULL. `user` runs it; NULL is the caller. */
char *hook_file_obstacle(const HookFile *file, const struct passwd *user);
