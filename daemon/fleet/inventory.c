#include "fleet/inventory.h"

#include <ctype.h>
#include <search.h>
#include <stdio.h>

#include "base/file.h"

#define INVENTORY_LIMIT_BYTES (64 * MIB)
#define NAME_LIMIT_BYTES 255
#define SEPARATORS " \t,;"

void inventory_clear(Inventory *inventory) {
    FOREACH (host, inventory) {
        free(host->name);
        free(host->address);
    }
    LIST_CLEAR(inventory);
}

/* Ansible's [01:20], [a:f] and [0:100:5]. */
typedef struct Span {
    uint64_t first;
    uint64_t last;
    uint64_t stride;
    int digits; /* 0 for letters */
} Span;

static bool parse_span(const char *inside, Span *ret) {
    AUTO_FREE char *copy = string_until(inside, "]");
    char *rest = copy;
    const char *first = strsep(&rest, ":"), *last = strsep(&rest, ":");

    *ret = (Span){.stride = 1};
    if (!last ||
        (rest && (!parse_unsigned(rest, 10, &ret->stride) || ret->stride == 0 || ret->stride > UINT32_MAX)))
        return false;
    if (isalpha((unsigned char)first[0]) && !first[1] && isalpha((unsigned char)last[0]) && !last[1]) {
        ret->first = (unsigned char)first[0];
        ret->last = (unsigned char)last[0];
    } else if (parse_unsigned(or_else(first, "0"), 10, &ret->first) && parse_unsigned(last, 10, &ret->last)) {
        ret->digits = first[0] == '0' ? (int)strlen(first) : 1;
    } else {
        return false;
    }
    return ret->first <= ret->last && ret->last <= UINT32_MAX;
}

static bool is_host_name(const char *name) {
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.:", *at) && (unsigned char)*at < 0x80)
            return false;
    return name[0] && !ends_with(name, ":");
}

/* Without a user before it, and without a port or a last dot after it. An IPv6 address has several colons. */
static char *bare_name(const char *word) {
    char *name = string_copy_clean(strchr(word, '@') ? strchr(word, '@') + 1 : word),
         *colon = strchr(name, ':');

    if (colon && colon[1] && colon[1 + strspn(colon + 1, "0123456789")] == '\0')
        *colon = '\0';
    if (ends_with(name, "."))
        name[strlen(name) - 1] = '\0';
    return name;
}

static int add_pattern(Inventory *inventory, const char *pattern, const char *address, Error *error) {
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;
    Span span;

    if (inventory->count == INVENTORY_LIMIT_HOSTS)
        return error_set(error, E2BIG, "more than the limit of %d hosts", INVENTORY_LIMIT_HOSTS);
    if (strlen(pattern) > NAME_LIMIT_BYTES)
        return error_set(error, EINVAL, "'%.40s...' is too long for a host name", pattern);
    if (!open) {
        AUTO_FREE char *name = bare_name(pattern);
        if (!is_host_name(name))
            return error_set(error, EINVAL, "'%s' is not a host name", name);
        *LIST_ADD(inventory) = (Expected){TAKE(name), string_copy_clean(address)};
        return 0;
    }
    if (!close || !parse_span(open + 1, &span))
        return error_set(error, EINVAL, "'%s' has no range such as [01:20] or [a:f]", pattern);
    for (uint64_t value = span.first; value <= span.last; value += span.stride) {
        const int before = (int)(open - pattern);
        AUTO_FREE char *name =
            span.digits > 0
                ? string_format("%.*s%0*u%s", before, pattern, span.digits, (unsigned)value, close + 1)
                : string_format("%.*s%c%s", before, pattern, (char)value, close + 1);
        const int r = add_pattern(inventory, name, NULL, error);
        if (r < 0)
            return r;
    }
    return 0;
}

/* Cuts off a comment, and takes away quotes. What they held stays one word. */
static void strip_line(char *line) {
    const bool has_variables = strchr(line, '=');
    char *to = line, quote = '\0';

    for (const char *at = line; *at; at++) {
        const bool starts_word = at == line || isblank((unsigned char)at[-1]);
        if (!quote && (*at == '#' || (*at == ';' && starts_word)))
            break;
        if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? '\0' : *at);
        else
            *to++ = (char)(quote && has_variables && strchr(SEPARATORS, *at) ? '_' : *at);
    }
    *to = '\0';
}

/* Either several names, or one with Ansible's variables after it. */
static int parse_hosts(char *line, Inventory *inventory, Error *error) {
    AUTO_STRINGS Strings words = {0};
    const char *address = NULL;
    size_t name_count = 0;

    FOREACH_WORD (word, line, SEPARATORS)
        if (words.count > 0 || !has_word("- * \u2022", word))
            strings_add(&words, word);
    while (name_count < words.count && !strchr(words.items[name_count], '='))
        name_count++;
    if (name_count < words.count && (name_count == 0 || (name_count == 1 && words.items[1][0] == '=')))
        return error_set(error, EINVAL,
                         "a variable stands where a host name should; is [GROUP:vars] missing?");
    if (name_count < words.count)
        name_count = 1;
    FOREACH (word, &words)
        if (starts_with(*word, "ansible_host=") || starts_with(*word, "ansible_ssh_host="))
            address = strchr(*word, '=') + 1;
    for (size_t i = 0; i < name_count; i++) {
        const int r = add_pattern(inventory, words.items[i], address, error);
        if (r < 0)
            return r;
    }
    return 0;
}

/* [a:f]-desk is a host, and [desks] a section. */
static bool is_section(const char *line) {
    return line[0] == '[' && strchr(line, ']') == line + strlen(line) - 1;
}

static bool lists_hosts(char *section) {
    char *colon = strchr(section, ':');

    section[strlen(section) - 1] = '\0';
    string_lower(section);
    return !colon || !has_word("vars children", string_trim(colon + 1));
}

/* The title of a column that was saved from a spreadsheet. */
static bool is_title(const char *line) {
    static const char *const titles[] = {"host",      "hosts", "hostname", "hostnames",
                                         "host name", "name",  "names"};

    FOREACH_ROW (title, titles)
        if (strcasecmp(line, *title) == 0)
            return true;
    return false;
}

int inventory_parse(char *text, Inventory *ret, Error *error) {
    CLEANUP(inventory_clear) Inventory inventory = {0};
    const char *line_end = strchr(text, '\n') ? "\n" : "\r";
    bool in_hosts = true;

    for (size_t number = 1; text; number++) {
        char *line = string_trim(strsep(&text, line_end));
        int r = 0;

        strip_line(line);
        line = string_trim(line);
        if (is_section(line))
            in_hosts = lists_hosts(line);
        else if (starts_with(line, "hosts (") && ends_with(line, "):")) /* from ansible --list-hosts */
            continue;
        else if (in_hosts && (streq(line, "---") || ends_with(line, ":") || line[0] == '{'))
            r = error_set(error, EINVAL,
                          "this looks like YAML or JSON; give an inventory in INI form, or one name a line");
        else if (in_hosts && (inventory.count > 0 || !is_title(line)))
            r = parse_hosts(line, &inventory, error);
        if (r < 0) {
            AUTO_FREE char *place = string_format("line %zu", number);
            string_clean(error->text);
            return error_prefix(error, r, place);
        }
    }
    if (inventory.count == 0)
        return error_set(error, ENODATA, "it names no host");
    *ret = TAKE(inventory);
    return 0;
}

/* A shell's <(command) is a pipe under such a name. */
static int inherited_descriptor(const char *path) {
    const char *number = or_else(starts_with(path, "/dev/fd/"), starts_with(path, "/proc/self/fd/"));
    uint64_t fd = 0;

    if (streq(path, "-") || streq(path, "/dev/stdin"))
        return STDIN_FILENO;
    return number && parse_unsigned(number, 10, &fd) && fd <= INT32_MAX ? (int)fd : -1;
}

static int read_list(const char *path, Text *ret, Error *error) {
    const int fd = inherited_descriptor(path);

    if (fd < 0)
        return file_read_text(path, INVENTORY_LIMIT_BYTES, ret, error);

    int r = descriptor_read_all(fd, INVENTORY_LIMIT_BYTES, ret);
    if (r < 0)
        return error_set_path(error, r, path);
    r = text_decode(ret, error);
    return r < 0 ? error_prefix(error, r, path) : 0;
}

int inventory_read(const char *path, Inventory *ret, Error *error) {
    AUTO_TEXT Text text = {0};

    int r = read_list(path, &text, error);
    if (r < 0)
        return r;

    AUTO_FREE char *content = text_take(&text);
    r = inventory_parse(content, ret, error);
    return r < 0 ? error_prefix(error, r, path) : 0;
}

static int compare_ignoring_case(const void *a, const void *b) {
    return strcasecmp(a, b);
}

typedef struct NameSet {
    void *whole;
    void *first_labels; /* of the names that have a domain */
} NameSet;

static bool has_domain(const char *name) {
    return strchr(name, '.') && name[strspn(name, "0123456789.")] != '\0';
}

static void add_to_tree(void **tree, char *owned) {
    if (tree_find(owned, tree, compare_ignoring_case))
        free(owned);
    else
        tree_add(owned, tree, compare_ignoring_case);
}

static void name_set_add(NameSet *set, const char *name) {
    if (is_empty(name))
        return;
    add_to_tree(&set->whole, string_copy(name));
    if (has_domain(name))
        add_to_tree(&set->first_labels, string_until(name, "."));
}

static bool name_set_matches(const NameSet *set, const char *name) {
    if (is_empty(name))
        return false;

    AUTO_FREE char *first_label = string_until(name, ".");
    return tree_find(name, &set->whole, compare_ignoring_case) ||
           (has_domain(name) ? tree_find(first_label, &set->whole, compare_ignoring_case)
                             : tree_find(name, &set->first_labels, compare_ignoring_case));
}

static int compare_names(const void *a, const void *b) {
    return compare_naturally(*(char *const *)a, *(char *const *)b);
}

void inventory_find_missing(const Inventory *inventory, const Fleet *fleet, Strings *ret) {
    NameSet reported = {0};
    void *settled = NULL;

    FOREACH (host, &fleet->hosts) {
        name_set_add(&reported, (*host)->name);
        name_set_add(&reported, (*host)->label);
        FOREACH_NAME (name, (*host)->earlier_names)
            name_set_add(&reported, *name);
    }
    /* A host may be in several groups, with its address in only one of them. */
    FOREACH (host, inventory)
        if (name_set_matches(&reported, host->name) || name_set_matches(&reported, host->address))
            tree_add(host->name, &settled, compare_ignoring_case);
    FOREACH (host, inventory)
        if (!tree_find(host->name, &settled, compare_ignoring_case)) {
            tree_add(host->name, &settled, compare_ignoring_case);
            strings_add(ret, host->name);
        }
    LIST_SORT(ret, compare_names);
    tree_forget(&settled);
    tdestroy(reported.whole, free);
    tdestroy(reported.first_labels, free);
}
