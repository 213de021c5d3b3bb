#include "knowledge/keys.h"

#include "base/ini.h"

#define DIGITS "0123456789"

bool key_may_repeat(const Key *key) {
    return key->type == KEY_WORDS || key->type == KEY_NAMES || key->type == KEY_CVES ||
           key->type == KEY_LINES || key->type == KEY_CPUS || key->type == KEY_NOTE;
}

static int find_word(const Key *key, const char *word, Error *error) {
    const int index = name_lookup(key->words, key->word_count, word);
    AUTO_TEXT Text choices = {0};

    if (index >= 0)
        return index;
    for (size_t i = 0; i < key->word_count; i++)
        if (key->words[i]) {
            text_separate(&choices, " ");
            text_add(&choices, "%s", key->words[i]);
        }
    return ini_unknown(error, "word", word, text_string(&choices));
}

static int read_bits(const Key *key, const char *value, unsigned *ret, Error *error) {
    AUTO_FREE char *copy = string_copy(value);

    *ret = 0;
    if (streq(value, "none"))
        return 0;
    FOREACH_WORD (word, copy, ", ") {
        const int index = find_word(key, word, error);
        if (index < 0)
            return index;
        *ret |= 1U << index;
    }
    return 0;
}

static void read_list(const char *value, const char *separators, Strings *list) {
    AUTO_FREE char *copy = string_copy(value);

    FOREACH_WORD (word, copy, separators)
        if (*string_trim(word))
            strings_add(list, string_trim(word));
}

static int read_cves(const char *value, Strings *cves, Error *error) {
    AUTO_STRINGS Strings words = {0};

    read_list(value, ", ", &words);
    FOREACH (word, &words) {
        const char *year = strncasecmp(*word, "CVE-", strlen("CVE-")) == 0 ? *word + strlen("CVE-") : "";
        const char *number = strspn(year, DIGITS) == 4 ? starts_with(year + 4, "-") : NULL;
        if (!number || strlen(number) < 4 || number[strspn(number, DIGITS)])
            return error_set(error, EINVAL, "'%.40s' is not a number such as CVE-2022-40982", *word);
        strings_add_owned(cves, string_format("CVE-%s", year));
    }
    return 0;
}

static int read_choice(const Key *key, const char *value, void *field, Error *error) {
    const int index = find_word(key, value, error);

    if (index >= 0)
        memcpy(field, &index, sizeof index);
    return index < 0 ? index : 0;
}

static int read_version(const char *value, int *ret, Error *error) {
    *ret = value[strspn(value, DIGITS ".")] ? 0 : kernel_version(value);
    return *ret > 0 ? 0 : error_set(error, EINVAL, "'%.40s' is not a kernel version such as 6.12", value);
}

int key_read(const Key *key, const char *value, void *object, Error *error) {
    void *field = (char *)object + key->offset;

    if (!value[0])
        return error_set(error, EINVAL, "it needs a value");
    switch (key->type) {
    case KEY_TEXT:
        string_replace(field, streq(value, "none") && !key->required ? NULL : string_copy(value));
        break;
    case KEY_WORDS:
    case KEY_NAMES:
        read_list(value, key->type == KEY_WORDS ? " " : ",", field);
        break;
    case KEY_CVES:
        return read_cves(value, field, error);
    case KEY_LINES:
        strings_add(field, value);
        break;
    case KEY_BOOL:
        return ini_parse_bool(value, field, error);
    case KEY_CHOICE:
        return read_choice(key, value, field, error);
    case KEY_BITS:
        return read_bits(key, value, field, error);
    case KEY_VERSION:
        return read_version(value, field, error);
    case KEY_CPUS:
        return cpu_range_parse(value, LIST_ADD((CpuRanges *)field), error);
    case KEY_MECHANISMS:
        ((StatedMechanisms *)field)->stated = true;
        return mechanisms_parse(value, &((StatedMechanisms *)field)->set, error);
    case KEY_NOTE:
        break;
    }
    return 0;
}

void key_clear(const Key *key, void *object) {
    void *field = (char *)object + key->offset;

    if (key->type == KEY_TEXT)
        string_replace(field, NULL);
    else if (key->type == KEY_CPUS)
        LIST_CLEAR((CpuRanges *)field);
    else if (key->type != KEY_NOTE && key_may_repeat(key))
        strings_clear(field);
}
