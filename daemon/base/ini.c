#include "base/ini.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <sys/param.h>

/* Lines are cleaned of control characters first, so these cannot come from a file. */
#define KEY_OF_HEADER "\x01" /* its value is the rest of a header, after the first word */
#define KEY_OF_MORE "\x02"   /* its value continues a line that is too long for inih */
#define MASKED_SEMICOLON '\x03'
#define MASKED_SPACE '\x04'

typedef struct Reader {
    IniHandler handler;
    void *userdata;
    const char *path;
    Strings *problems;
    unsigned problem_count;
    bool skipping; /* inside a refused section */

    char *rest;           /* of the file */
    const char *text;     /* the current line; NULL between lines */
    const char *unfed;    /* what inih has not been given of it */
    const char *next_key; /* under which key to give that; NULL at the line's start */
    unsigned line_number;

    /* What inih made of the current line. */
    Text section;
    Text key;
    Text value;
    char *argument;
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
    if (isalnum((unsigned char)*value) && !strpbrk(value, "#;"))
        return value;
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

static void text_set(Text *text, const char *string) {
    text->length = 0;
    text_append(text, string, strlen(string));
}

static void unmask(char *text) {
    static const char masks[] = {MASKED_SEMICOLON, MASKED_SPACE, '\0'};

    for (char *at = strpbrk(text, masks); at; at = strpbrk(at + 1, masks))
        *at = *at == MASKED_SPACE ? ' ' : ';';
}

static int take_from_inih(void *userdata, const char *section, const char *key, const char *value) {
    Reader *reader = userdata;

    if (!key || !value)
        return 1;
    if (streq(key, KEY_OF_HEADER))
        text_set(&reader->section, section);
    if (!streq(key, KEY_OF_MORE))
        text_set(&reader->key, key);
    text_append(&reader->value, value, strlen(value));
    return 1;
}

static int pass_header(Reader *reader, IniLine *line, Error *error) {
    char *end = strchr(text_string(&reader->value), ']');

    reader->skipping = true;
    if (!end || !streq(reader->key.data, KEY_OF_HEADER) || !is_comment_or_empty(end + 1))
        return error_set(error, EINVAL, "a section header must look like [name]");
    *end = '\0';
    string_lower(reader->section.data);
    string_replace(&reader->argument, string_copy(bare_value(reader->value.data)));
    line->argument = reader->argument;
    const int r = reader->handler(reader->userdata, line, error);
    reader->skipping = r < 0;
    return r;
}

static int pass_setting(Reader *reader, IniLine *line, Error *error) {
    if (reader->key.length == 0) {
        reader->handler(reader->userdata, &(IniLine){.unreadable = true}, error);
        return error_set(error, EINVAL, "expected 'key = value', not '%.60s'", reader->text);
    }
    unmask(reader->key.data);
    string_lower(reader->key.data);
    if (!line->section)
        return error_set(error, EINVAL, "'%s' stands before any [section]", reader->key.data);
    line->key = reader->key.data;
    line->value = bare_value(reader->value.data);
    return reader->handler(reader->userdata, line, error);
}

/* inih has had all of the current line. */
static void finish_line(Reader *reader) {
    IniLine line = {reader->section.data, reader->argument, .path = reader->path,
                    .number = reader->line_number};
    Error error;

    text_append(&reader->value, "", 0);
    unmask(reader->value.data);
    const int r =
        reader->text[0] == '[' ? pass_header(reader, &line, &error) : pass_setting(reader, &line, &error);
    if (r < 0) {
        AUTO_FREE char *place = ini_place(&line);
        error_prefix(&error, r, place);
        strings_add(reader->problems, error.text);
        reader->problem_count++;
    }
    text_set(&reader->key, "");
    text_set(&reader->value, "");
    reader->text = NULL;
}

static bool start_line(Reader *reader) {
    while (reader->rest && reader->problem_count < INI_LIMIT_PROBLEMS) {
        char *text = string_trim(next_line(&reader->rest));
        reader->line_number++;
        if (is_comment_or_empty(text) || (reader->skipping && text[0] != '['))
            continue;
        string_clean(text);
        reader->text = reader->unfed = text;
        reader->next_key = NULL;
        return true;
    }
    return false;
}

static void feed_first_word_of_header(Reader *reader, char *buffer, size_t size) {
    const char *word = reader->unfed + 1 + strspn(reader->unfed + 1, " ");
    const size_t length = strcspn(word, " ]");

    snprintf(buffer, size, "[%.*s]\n", (int)MIN(length, size / 2), word);
    reader->unfed = word + length;
    reader->next_key = KEY_OF_HEADER;
}

static void feed_piece(Reader *reader, char *buffer, size_t size) {
    char *piece = reader->next_key ? stpcpy(stpcpy(buffer, reader->next_key), "=") : buffer;
    const size_t length = strnlen(reader->unfed, size - (size_t)(piece - buffer) - sizeof "\n" - 1);

    memcpy(mempcpy(piece, reader->unfed, length), "\n", sizeof "\n");
    for (char *at = strchr(piece, ';'); at; at = strchr(at, ';'))
        *at = MASKED_SEMICOLON;
    /* inih would trim the spaces at which a line was cut. */
    if (piece[0] == ' ')
        piece[0] = MASKED_SPACE;
    if (length > 0 && piece[length - 1] == ' ')
        piece[length - 1] = MASKED_SPACE;
    reader->unfed += length;
    reader->next_key = KEY_OF_MORE;
}

/* inih calls this as it would fgets(). */
static char *feed_inih(char *buffer, int size, void *userdata) {
    Reader *reader = userdata;

    if (reader->text && !*reader->unfed)
        finish_line(reader);
    if (!reader->text && !start_line(reader))
        return NULL;
    if (!reader->next_key && reader->text[0] == '[')
        feed_first_word_of_header(reader, buffer, (size_t)size);
    else
        feed_piece(reader, buffer, (size_t)size);
    return buffer;
}

void ini_read_text(const char *path, char *text, IniHandler handler, void *userdata, Strings *problems) {
    Reader reader = {
        .handler = handler, .userdata = userdata, .problems = problems, .path = path, .rest = text};

    /* Its result is only the first bad line; finish_line() has reported each. */
    ini_parse_stream(feed_inih, &reader, take_from_inih, &reader);
    text_clear(&reader.section);
    text_clear(&reader.key);
    text_clear(&reader.value);
    free(reader.argument);
}

int ini_parse_bool(const char *value, bool *ret, Error *error) {
    static const char *const no[] = {"no", "false", "off", "0", "n"};
    static const char *const yes[] = {"yes", "true", "on", "1", "y"};

    if (NAME_LOOKUP(no, value) < 0 && NAME_LOOKUP(yes, value) < 0)
        return error_set(error, EINVAL, "'%.60s' is neither yes nor no", value);
    *ret = NAME_LOOKUP(yes, value) >= 0;
    return 0;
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
