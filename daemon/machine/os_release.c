#include "machine/os_release.h"

#include "base/text.h"

char *os_release_value(const char *text, const char *keys) {
    AUTO_FREE char *wanted = string_copy(keys);

    FOREACH_WORD (key, wanted, " ") {
        AUTO_FREE char *lines = string_copy(or_empty(text)), *prefix = string_format("%s=", key);
        FOREACH_WORD (line, lines, "\r\n") {
            const char *value = starts_with(line, prefix);
            if (value)
                return string_until(value + strspn(value, "\"'"), "\"'");
        }
    }
    return NULL;
}
