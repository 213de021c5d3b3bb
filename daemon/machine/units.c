#include "machine/units.h"

#include <ctype.h>
#include <dirent.h>
#include <math.h>

#include "base/file.h"
#include "machine/counters.h"

#define STAT_LIMIT_BYTES (16 * KIB)

/* systemd writes a dash inside a name as \x2d. */
static void unescape(char *name) {
    char *out = name;

    for (const char *in = name; *in; out++)
        if (starts_with(in, "\\x") && isxdigit((unsigned char)in[2]) && isxdigit((unsigned char)in[3])) {
            *out = (char)strtol((char[]){in[2], in[3], '\0'}, NULL, 16);
            in += 4;
        } else {
            *out = *in++;
        }
    *out = '\0';
}

/* A process id, a session's number, a hash, or the groups of a UUID. */
static void cut_serial(char *stem) {
    for (char *dash = strrchr(stem, '-'); dash && dash > stem; dash = strrchr(stem, '-')) {
        const size_t length = strlen(dash + 1);
        if (length == 0 || strspn(dash + 1, "0123456789abcdef") < length ||
            (!strpbrk(dash + 1, "0123456789") && length != 4))
            return;
        *dash = '\0';
    }
}

/* Desktops name theirs app[-LAUNCHER]-ID-RANDOM.scope or app[-LAUNCHER]-ID[@RANDOM].service
 * (https://systemd.io/DESKTOP_ENVIRONMENTS). */
char *unit_common_name(const char *unit) {
    const bool is_scope = ends_with(unit, ".scope"), is_application = starts_with(unit, "app-");
    AUTO_FREE char *stem = string_copy(unit);

    if (strrchr(stem, '.'))
        *strrchr(stem, '.') = '\0';
    if (is_application) {
        stem[strcspn(stem, "@")] = '\0';
        if (is_scope && strrchr(stem, '-') != strchr(stem, '-'))
            *strrchr(stem, '-') = '\0';
    } else if (is_scope) {
        cut_serial(stem);
    }

    char *name = is_application ? string_copy(strrchr(stem, '-') + 1)
                                : string_format("%s%s", stem,
                                                unit + strlen(unit) - strlen(or_empty(strrchr(unit, '.'))));
    unescape(name);
    string_clean(name);
    return name;
}

static void add_unit(const char *folder, const char *unit, UnitUses *units) {
    AUTO_FREE char *path = path_join(folder, "cpu.stat"), *common = unit_common_name(unit);
    AUTO_TEXT Text stat = {0};
    UnitUse use = {0};
    Error ignored;

    /* It may have ended since it was listed. */
    if (file_read(path, STAT_LIMIT_BYTES, &stat, &ignored) < 0)
        return;
    STRING_SET(use.name, or_else(common, unit));
    use.user_s = counter_in(stat.data, "user_usec") / 1e6;
    use.system_s = counter_in(stat.data, "system_usec") / 1e6;
    if (isnan(use.user_s + use.system_s))
        return;
    FOREACH (known, units)
        if (streq(known->name, use.name)) {
            known->user_s += use.user_s;
            known->system_s += use.system_s;
            return;
        }
    *LIST_ADD(units) = use;
}

/* A cgroup's times include those below it, so each is counted either whole or by its parts. */
static bool walk(const char *folder, int depth, size_t *budget, UnitUses *units) {
    DIR *listing = opendir(folder);
    bool is_whole = true;

    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        const bool holds_units = ends_with(name, ".slice") || starts_with(name, "user@");
        if (entry->d_type == DT_LNK ||
            !(holds_units || ends_with(name, ".service") || ends_with(name, ".scope")))
            continue;
        if (*budget == 0 || depth == CGROUP_DEPTH_LIMIT) {
            is_whole = false;
            break;
        }

        AUTO_FREE char *path = path_join(folder, name);
        --*budget;
        if (holds_units)
            is_whole &= walk(path, depth + 1, budget, units);
        else
            add_unit(path, name, units);
    }
    if (listing)
        closedir(listing);
    return is_whole;
}

bool units_read(const char *root, UnitUses *ret) {
    /* Beside the old hierarchies, systemd mounts the one that has these times here. */
    AUTO_FREE char *beside_old = path_join(root, "sys/fs/cgroup/unified"),
                   *alone = path_join(root, "sys/fs/cgroup");
    size_t budget = CGROUP_LIMIT;

    return walk(path_is_folder(beside_old) ? beside_old : alone, 0, &budget, ret);
}
