#include "unit/scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

int scratch_make(void **state) {
    *state = mkdtemp(path_join(or_else(getenv("TMPDIR"), "/tmp"), "mitaudit-test-XXXXXX"));
    return *state ? 0 : -1;
}

static int remove_one(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info;
    (void)type;
    (void)place;
    return remove(path);
}

int scratch_remove(void **state) {
    AUTO_FREE char *folder = *state;

    return nftw(folder, remove_one, 16, FTW_DEPTH | FTW_PHYS);
}

void scratch_write(const char *folder, const char *path, const char *content, mode_t mode) {
    AUTO_FREE char *full = path_join(folder, path);
    Error error;

    for (char *slash = strchr(full + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(full, 0755);
        *slash = '/';
    }
    if (file_replace(full, content, WRITE_VOLATILE, &error) < 0 || chmod(full, mode) < 0)
        abort();
}

void scratch_unlink(const char *folder, const char *path) {
    AUTO_FREE char *full = path_join(folder, path);

    if (unlink(full) < 0)
        abort();
}

char *scratch_read(const char *folder, const char *path) {
    AUTO_FREE char *full = path_join(folder, path);
    AUTO_TEXT Text text = {0};
    Error ignored;

    file_read(full, 16 * MIB, &text, &ignored);
    return text_take(&text);
}
