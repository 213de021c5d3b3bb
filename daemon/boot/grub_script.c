#include "boot/grub_script.h"

/* Which keyword may follow which, within one block. */
static const struct {
    const char *keyword;
    const char *follows; /* NULL: it opens a block */
    bool closes;
} grammar[] = {
    {"if", NULL, false},     {"then", "if elif", false}, {"elif", "then", false},
    {"else", "then", false}, {"fi", "then else", true},  {"while", NULL, false},
    {"until", NULL, false},  {"for", NULL, false},       {"do", "while until for", false},
    {"done", "do", true},    {"{", NULL, false},         {"}", "{", true},
};

void script_clear(Script *script) {
    FOREACH (statement, script)
        strings_clear(&statement->words);
    LIST_CLEAR(script);
}

/* The end of the word that starts here; NULL if a quote or a "${" is left open. */
static const char *word_end(const char *at) {
    char quote = '\0';

    if (*at == '{' || *at == '}')
        return at + 1;
    for (; *at && (quote || !strchr(" \t\r\n;{}", *at)); at++) {
        if (*at == '\\' && quote != '\'' && at[1])
            at++;
        else if (*at == '$' && at[1] == '{' && quote != '\'' && !(at = strchr(at, '}')))
            return NULL;
        else if (*at == quote)
            quote = '\0';
        else if (!quote && (*at == '"' || *at == '\''))
            quote = *at;
    }
    return quote ? NULL : at;
}

typedef struct Nesting {
    size_t open[GRUB_LIMIT_DEPTH];
    size_t depth;
} Nesting;

/* Links the newest statement into its block if it is a keyword. Returns whether it is. */
static int link_keyword(Script *script, Nesting *nesting, Error *error) {
    const size_t index = script->count - 1;
    const char *word = script->items[index].words.items[0];

    FOREACH_ROW (rule, grammar) {
        if (!streq(rule->keyword, word))
            continue;
        if (!rule->follows && nesting->depth == GRUB_LIMIT_DEPTH)
            return error_set(error, E2BIG, "nested deeper than the limit of %d levels", GRUB_LIMIT_DEPTH);
        if (rule->follows) {
            Statement *previous = nesting->depth > 0 ? &script->items[nesting->open[--nesting->depth]] : NULL;
            if (!previous || !has_word(rule->follows, previous->words.items[0]))
                return error_set(error, EBADMSG, "'%s' is out of place", word);
            previous->next = index;
        }
        if (!rule->closes)
            nesting->open[nesting->depth++] = index;
        return 1;
    }
    return 0;
}

/* GRUB 2.06 takes that for a syntax error, and goes on with a menu that is not the one meant. */
static bool is_function_in_braces(const Script *script, const Nesting *nesting) {
    if (!streq(script->items[script->count - 1].words.items[0], "function"))
        return false;
    for (size_t i = 0; i < nesting->depth; i++)
        if (streq(script->items[nesting->open[i]].words.items[0], "{"))
            return true;
    return false;
}

static const char *skip_blanks(const char *at, bool *in_statement) {
    for (;; at++) {
        if (*at == '#')
            at += strcspn(at, "\n");
        if (at[0] == '\\' && at[1] == '\n')
            at++;
        else if (*at == '\n' || *at == ';')
            *in_statement = false;
        else if (!*at || !strchr(" \t\r", *at))
            return at;
    }
}

int script_parse(const char *text, Script *ret, Error *error) {
    CLEANUP(script_clear) Script script = {0};
    Nesting nesting = {0};
    bool in_statement = false;
    size_t words = 0;

    for (const char *at = skip_blanks(text, &in_statement); *at; at = skip_blanks(at, &in_statement)) {
        const char *end = word_end(at);
        if (!end)
            return error_set(error, EBADMSG, "a quote is never closed");
        if (++words > GRUB_LIMIT_WORDS)
            return error_set(error, E2BIG, "more than the limit of %d words", GRUB_LIMIT_WORDS);

        const bool begins = !in_statement || *at == '{' || *at == '}';
        Statement *statement = begins ? LIST_ADD(&script) : &script.items[script.count - 1];
        strings_add_owned(&statement->words, allocated(strndup(at, (size_t)(end - at))));
        at = end;

        if (begins && is_function_in_braces(&script, &nesting))
            return error_set(error, EBADMSG, "a function is defined inside a menu entry or another function");

        const int is_keyword = begins ? link_keyword(&script, &nesting, error) : 0;
        if (is_keyword < 0)
            return is_keyword;
        in_statement = !is_keyword;
    }
    if (nesting.depth > 0)
        return error_set(error, EBADMSG, "a block is never closed");
    *ret = TAKE(script);
    return 0;
}
