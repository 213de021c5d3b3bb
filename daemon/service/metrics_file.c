#include "service/metrics_file.h"

#include <limits.h>

#include "base/file.h"

static char *link_target(const char *path) {
    char target[PATH_MAX];
    const ssize_t length = readlink(path, target, sizeof target - 1);

    return length > 0 ? allocated(strndup(target, (size_t)length)) : NULL;
}

static void remove_if_ours(const char *link, const char *file) {
    AUTO_FREE char *target = link ? link_target(link) : NULL;

    if (target && streq(target, file))
        unlink(link);
}

int metrics_link(const char *directory, const char *state_folder, const char *record, Error *error) {
    AUTO_FREE char *file = path_join(state_folder, METRICS_FILE), *old_link = link_target(record);
    AUTO_FREE char *link = directory ? path_join(directory, METRICS_FILE) : NULL;

    remove_if_ours(old_link, file);
    unlink(record);
    if (!link || streq(link, file))
        return 0;
    /* A file of this name was written by a mitaudit outside systemd, and would now go stale. */
    unlink(link);
    if (symlink(link, record) < 0)
        return error_set_path(error, errno, record);
    return symlink(file, link) < 0 ? error_set_path(error, errno, link) : 0;
}
