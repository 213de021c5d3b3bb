#include "base/ini.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>

typedef struct Reader {
    IniHandler handler;
    void *userdata;
    IniLine line;
    bool skipping; /* inside a refused section */
    char *text;    /* the whole current line */
    char key[200];
} Reader;

static const char *const quote_pairs[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};

static void cut_comment(char *value) {
    /* "ticket #123" is text. */
    for (char *at = value; *at; at++)
        if ((*at == ';' || (*at == '#' && !isdigit((unsigned char)at[1]))) &&
            (at == value || isblank((unsigned char)at[-1]))) {
            *at = '\0';
            return;
        }
}

static bool is_comment_or_empty(const char *text) {
    return strchr("#;", text[strspn(text, " \t")]) != NULL;
}

static char *bare_value(char *value) {
    value = string_trim(value);
    FOREACH_ROW (pair, quote_pairs) {
        if (!starts_with(value, (*pair)[0]))
            continue;
        char *inside = value + strlen((*pair)[0]);
        for (char *end = strstr(inside, (*pair)[1]); end; end = strstr(end + 1, (*pair)[1]))
            if (is_comment_or_empty(end + strlen((*pair)[1]))) {
                *end = '\0';
                return inside;
            }
    }
    cut_comment(value);
    return string_trim(value);
}

static int take_key(void *userdata, const char *section, const char *key, const char *value) {
    Reader *reader = userdata;

    (void)section;
    (void)value;
    STRING_SET(reader->key, key);
    string_lower(reader->key);
    return 1;
}

static int read_header(Reader *reader, Error *error) {
    char *end = strchr(reader->text, ']');

    reader->skipping = true;
    if (!end || !is_comment_or_empty(end + 1))
        return error_set(error, EINVAL, "a section header must look like [name]");
    *end = '\0';

    char *section = string_trim(reader->text + 1);
    char *argument = section + strcspn(section, " \t");
    if (*argument)
        *argument++ = '\0';
    string_lower(section);
    reader->line.section = section;
    reader->line.argument = bare_value(argument);
    reader->line.key = reader->line.value = NULL;

    const int r = reader->handler(reader->userdata, &reader->line, error);
    reader->skipping = r < 0;
    return r;
}

static int read_setting(Reader *reader, Error *error) {
    char head[sizeof reader->key - 8];

    /* inih sees a line only up to its value, which is then taken from the whole one. */
    const size_t separator = strcspn(reader->text, "=:");
    string_set(head, separator + 2 < sizeof head ? separator + 2 : sizeof head, reader->text);
    reader->key[0] = '\0';
    if (ini_parse_string(head, take_key, reader) != 0 || !reader->key[0] || !strpbrk(reader->text, "=:")) {
        reader->handler(reader->userdata, &(IniLine){.unreadable = true}, error);
        return error_set(error, EINVAL, "expected 'key = value', not '%.60s'", reader->text);
    }
    if (!reader->line.section)
        return error_set(error, EINVAL, "'%s' stands before any [section]", reader->key);
    reader->line.key = reader->key;
    reader->line.value = bare_value(strpbrk(reader->text, "=:") + 1);
    return reader->handler(reader->userdata, &reader->line, error);
}

/* Cuts off one line, which may end in LF, CRLF or CR. */
static char *next_line(char **rest) {
    char *line = *rest, *end = line + strcspn(line, "\r\n");

    *rest = *end ? end + (starts_with(end, "\r\n") ? 2 : 1) : NULL;
    *end = '\0';
    return line;
}

char *ini_place(const IniLine *line) {
    char *place = string_format("%s:%u", line->path, line->number);

    string_clean(place);
    return place;
}

void ini_read_text(const char *path, char *text, IniHandler handler, void *userdata, Strings *problems) {
    Reader reader = {.handler = handler, .userdata = userdata};
    unsigned found = 0;

    for (unsigned number = 1; text && found < INI_LIMIT_PROBLEMS; number++) {
        Error error;

        reader.text = string_trim(next_line(&text));
        if (is_comment_or_empty(reader.text) || (reader.skipping && reader.text[0] != '['))
            continue;
        string_clean(reader.text);

        reader.line.path = path;
        reader.line.number = number;
        const int r = reader.text[0] == '[' ? read_header(&reader, &error) : read_setting(&reader, &error);
        if (r < 0) {
            AUTO_FREE char *place = ini_place(&reader.line);
            error_prefix(&error, r, place);
            strings_add(problems, error.text);
            found++;
        }
    }
}

int ini_unknown(Error *error, const char *kind, const char *name, const char *choices) {
    AUTO_FREE char *words = string_copy(choices);
    const char *nearest = NULL;
    size_t least = EDIT_DISTANCE_FAR;

    FOREACH_WORD (word, words, " ") {
        const size_t distance = edit_distance(name, word);
        if (distance < least) {
            least = distance;
            nearest = word;
        }
    }
    if (nearest)
        return error_set(error, EINVAL, "unknown %s '%.80s'; did you mean '%s'?", kind, name, nearest);
    return error_set(error, EINVAL, "unknown %s '%.80s'; known are: %s", kind, name, choices);
}
