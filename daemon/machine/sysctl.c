#include "machine/sysctl.h"

#include "base/file.h"

#define FILE_LIMIT 1024

/* A file hides those of the same name in the folders after its own. */
static const char *const folders[] = {"etc/sysctl.d", "run/sysctl.d", "usr/local/lib/sysctl.d",
                                      "usr/lib/sysctl.d", "lib/sysctl.d"};

static void read_file(const char *folder, const char *file, const char *name, char **value) {
    AUTO_FREE char *path = path_join(folder, file);
    AUTO_TEXT Text text = {0};
    Error ignored;

    if (file_read_text(path, MIB, &text, &ignored) < 0 || !text.data)
        return;
    FOREACH_WORD (line, text.data, "\r\n") {
        char *key = string_trim(strsep(&line, "="));
        for (char *slash = strchr(key, '/'); slash; slash = strchr(slash, '/'))
            *slash = '.';
        /* A leading hyphen only says that a failure is no error. */
        if (line && streq(key + (*key == '-'), name))
            string_replace(value, string_copy(string_trim(line)));
    }
}

char *sysctl_configured(const char *root, const char *name) {
    AUTO_STRINGS Strings files = {0};
    char *value = NULL;
    Error ignored;

    FOREACH_ROW (folder, folders) {
        AUTO_FREE char *path = path_join(root, *folder);
        AUTO_STRINGS Strings here = {0};
        folder_list(path, ".conf", FILE_LIMIT, &here, &ignored);
        FOREACH (file, &here)
            strings_add_once(&files, *file);
    }
    strings_sort(&files);
    FOREACH (file, &files)
        FOREACH_ROW (folder, folders) {
            AUTO_FREE char *path = path_join(root, *folder);
            if (path_exists(path, *file)) {
                read_file(path, *file, name, &value);
                break;
            }
        }
    return value;
}
