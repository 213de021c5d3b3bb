#include "boot/bls.h"

#include <fnmatch.h>

#include "base/file.h"
#include "boot/paths.h"

#define ENTRY_LIMIT_BYTES (64 * KIB)

void bls_entry_clear(BlsEntry *entry) {
    char *const fields[] = {entry->file_name,    entry->partition, entry->title,
                            entry->version,      entry->sort_key,  entry->machine_id,
                            entry->architecture, entry->image,     entry->options};

    FOREACH_ROW (field, fields)
        free(*field);
    strings_clear(&entry->initrds);
}

void bls_entries_clear(BlsEntries *entries) {
    FOREACH (entry, entries)
        bls_entry_clear(entry);
    LIST_CLEAR(entries);
}

static char *without_quotes(char *value) {
    if (value[0] != '"' || strchr(value + 1, '"') != value + strlen(value) - 1)
        return value;
    value[strlen(value) - 1] = '\0';
    return value + 1;
}

void bls_each_line(char *text, BlsDialect dialect,
                   void (*take)(void *userdata, const char *key, const char *value), void *userdata) {
    for (char *line; (line = strsep(&text, dialect == BLS_GRUB ? "\n" : "\r\n"));) {
        char *key = string_trim(line), *value = key + strcspn(key, " \t");
        if (*key != '#' && !*value && dialect == BLS_GRUB)
            return;
        if (*key == '#' || !*value)
            continue;
        *value = '\0';
        value = string_trim(value + 1);
        take(userdata, key, dialect == BLS_SYSTEMD ? without_quotes(value) : value);
    }
}

static void take_systemd_key(void *userdata, const char *key, const char *value) {
    BlsEntry *entry = userdata;
    const struct {
        const char *keys;
        char **field;
    } fields[] = {
        {"title", &entry->title},           {"version", &entry->version},
        {"sort-key", &entry->sort_key},     {"architecture", &entry->architecture},
        {"machine-id", &entry->machine_id}, {"linux efi uki", &entry->image},
    };

    FOREACH_ROW (row, fields)
        if (has_word(row->keys, key))
            string_replace(row->field, string_copy(value));
    if (streq(key, "options"))
        string_replace(&entry->options, string_format("%s %s", or_empty(entry->options), value));
    if (streq(key, "initrd"))
        strings_add(&entry->initrds, value);
    entry->starts_linux |= has_word("linux uki", key);
}

static void take_grub_key(void *userdata, const char *key, const char *value) {
    BlsEntry *entry = userdata;
    const struct {
        const char *keys;
        char **field;
    } fields[] = {{"title", &entry->title}, {"linux efi", &entry->image}, {"options", &entry->options}};

    entry->starts_linux |= streq(key, "linux") && !entry->image;
    FOREACH_ROW (row, fields)
        if (has_word(row->keys, key) && !*row->field)
            *row->field = string_copy(value);
    if (streq(key, "initrd"))
        strings_add(&entry->initrds, value);
}

void bls_parse(char *text, BlsDialect dialect, BlsEntry *entry) {
    bls_each_line(text, dialect, dialect == BLS_GRUB ? take_grub_key : take_systemd_key, entry);
}

int bls_read_folder(const char *folder, BlsDialect dialect, BlsEntries *entries, Error *error) {
    AUTO_STRINGS Strings names = {0};

    int r = folder_list(folder, "", BOOT_ENTRY_LIMIT, &names, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name);
        AUTO_TEXT Text text = {0};
        if (fnmatch("*.conf", *name, dialect == BLS_SYSTEMD ? FNM_CASEFOLD : 0) != 0 || path_is_folder(path))
            continue;
        r = loader_file_read(path, ENTRY_LIMIT_BYTES, &text, error);
        if (r < 0)
            return r;

        BlsEntry entry = {.file_name = string_copy(*name)};
        bls_parse(text.data, dialect, &entry);
        if (entry.image)
            *LIST_ADD(entries) = entry;
        else
            bls_entry_clear(&entry);
    }
    return 0;
}
