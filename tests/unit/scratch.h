/* A folder of its own for each test that needs real files. The test finds its path in *state. */
#pragma once

#include <sys/types.h>

int scratch_make(void **state);
int scratch_remove(void **state);
#define scratch_test(function) cmocka_unit_test_setup_teardown(function, scratch_make, scratch_remove)

/* Makes the folders on the way. */
void scratch_write(const char *folder, const char *path, const char *content, mode_t mode);
void scratch_unlink(const char *folder, const char *path);

/* Empty if there is no such file. */
char *scratch_read(const char *folder, const char *path);

#define assert_contains(text, part)                                   \
    do {                                                              \
        const char *text_ = or_empty(text), *part_ = (part);          \
        if (!strstr(text_, part_))                                    \
            fail_msg("\"%s\" does not contain \"%s\"", text_, part_); \
    } while (0)
