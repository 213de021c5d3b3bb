#include "boot/bls.h"

#include <ctype.h>

#include "base/file.h"

#define ENTRY_LIMIT_BYTES (64 * KIB)

static void bls_entry_clear(BlsEntry *entry) {
    char *const fields[] = {entry->id,       entry->path,       entry->title, entry->version,
                            entry->sort_key, entry->machine_id, entry->image, entry->options};

    FOREACH_ROW (field, fields)
        free(*field);
}

void bls_entries_clear(BlsEntries *entries) {
    FOREACH (entry, entries)
        bls_entry_clear(entry);
    LIST_CLEAR(entries);
}

/* "linux+2-1.conf" has two tries left and has used one. */
BlsEntry *bls_add(BlsEntries *entries, const char *file_name) {
    const char *plus = strrchr(file_name, '+'), *suffix = strrchr(file_name, '.');
    const bool counted = plus && suffix && isdigit((unsigned char)plus[1]) &&
                         plus + 1 + strspn(plus + 1, "0123456789-") == suffix;
    BlsEntry *entry = LIST_ADD(entries);

    entry->id = counted ? string_format("%.*s%s", (int)(plus - file_name), file_name, suffix)
                        : string_copy(file_name);
    entry->out_of_tries = counted && strtol(plus + 1, NULL, 10) == 0;
    return entry;
}

void bls_each_line(char *text, void (*take)(void *userdata, const char *key, const char *value),
                   void *userdata) {
    FOREACH_WORD (line, text, "\r\n") {
        char *key = string_trim(line), *value = key + strcspn(key, " \t");
        if (*key == '#' || !*value)
            continue;
        *value = '\0';
        value = string_trim(value + 1);
        if (value[0] == '"' && strchr(value + 1, '"') == value + strlen(value) - 1) {
            value[strlen(value) - 1] = '\0';
            value++;
        }
        take(userdata, key, value);
    }
}

static void take_key(void *userdata, const char *key, const char *value) {
    BlsEntry *entry = userdata;
    const struct {
        const char *keys;
        char **field;
    } fields[] = {
        {"title", &entry->title},           {"version", &entry->version},     {"sort-key", &entry->sort_key},
        {"machine-id", &entry->machine_id}, {"linux efi uki", &entry->image},
    };

    FOREACH_ROW (row, fields)
        if (has_word(row->keys, key))
            string_replace(row->field, string_copy(value));
    if (streq(key, "options"))
        string_replace(&entry->options, string_format("%s %s", or_empty(entry->options), value));
    entry->starts_linux |= has_word("linux uki", key);
}

void bls_parse(char *text, BlsEntry *entry) {
    bls_each_line(text, take_key, entry);
}

int bls_read_folder(const char *folder, BlsEntries *entries, Error *error) {
    AUTO_STRINGS Strings names = {0};

    int r = folder_list(folder, ".conf", BOOT_ENTRY_LIMIT, &names, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name);
        AUTO_TEXT Text text = {0};
        r = file_read_text(path, ENTRY_LIMIT_BYTES, &text, error);
        if (r < 0)
            return r;

        BlsEntry *entry = bls_add(entries, *name);
        bls_parse(text.data, entry);
        /* Loaders pass over an entry that names nothing to start. */
        if (!entry->image) {
            bls_entry_clear(entry);
            entries->count--;
        }
    }
    return 0;
}

static const char *skip_separators(const char *version) {
    while (*version && !isalnum((unsigned char)*version) && *version != '~')
        version++;
    return version;
}

static size_t run_length(const char *run, bool digits) {
    size_t length = 0;

    while (digits ? isdigit((unsigned char)run[length]) : isalpha((unsigned char)run[length]))
        length++;
    return length;
}

int version_compare(const char *a, const char *b) {
    for (a = or_empty(a), b = or_empty(b);;) {
        a = skip_separators(a);
        b = skip_separators(b);
        if (*a == '~' && *b == '~') {
            a++;
            b++;
            continue;
        }
        if (*a == '~' || *b == '~')
            return *a == '~' ? -1 : 1;
        if (!*a || !*b)
            return !!*a - !!*b;

        const bool digits = isdigit((unsigned char)*a);
        if (digits != !!isdigit((unsigned char)*b))
            return digits ? 1 : -1;
        a += strspn(a, "0");
        b += strspn(b, "0");

        const size_t a_length = run_length(a, digits), b_length = run_length(b, digits);
        const int order = strncmp(a, b, a_length < b_length ? a_length : b_length);
        if (a_length != b_length && (digits || order == 0))
            return a_length > b_length ? 1 : -1;
        if (order != 0)
            return order;
        a += a_length;
        b += b_length;
    }
}
