#include "boot/grub_run.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/file.h"
#include "boot/image.h"

enum {
    STEP_LIMIT = 100000,
    CALL_DEPTH_LIMIT = 64,
};

/* One command, with its words expanded. */
typedef struct Call {
    const Statement *statement;
    Strings fields;
    Doubt doubt;
    bool certain;
    Tristate result;
} Call;

void menu_clear(Menu *menu) {
    FOREACH (item, menu) {
        free(item->title);
        free(item->id);
    }
    LIST_CLEAR(menu);
}

void grub_clear(Grub *grub) {
    variables_clear(&grub->variables);
    LIST_CLEAR(&grub->functions);
    FOREACH (script, &grub->scripts)
        script_clear(script);
    LIST_CLEAR(&grub->scripts);
    menu_clear(&grub->menu);
    choice_clear(&grub->choice);
}

static const char *field(const Call *call, size_t index) {
    return index < call->fields.count ? call->fields.items[index] : "";
}

/* The value of "--option VALUE" or "--option=VALUE", or NULL. */
static const char *option_value(const Call *call, const char *option) {
    for (size_t i = 1; i < call->fields.count; i++) {
        const char *rest = starts_with(field(call, i), option);
        if (rest && (!*rest || *rest == '='))
            return *rest ? rest + 1 : field(call, i + 1);
    }
    return NULL;
}

static int read_counted(Grub *grub, const char *path, Text *ret, Error *error) {
    const int r = file_read_text(path, BOOT_FILE_LIMIT_BYTES, ret, error);

    grub->bytes_read += ret->length;
    if (r >= 0 && grub->bytes_read > 2 * BOOT_FILE_LIMIT_BYTES)
        return error_set(error, EFBIG, "the files that grub.cfg reads pass the limit of %zu KiB",
                         2 * BOOT_FILE_LIMIT_BYTES / KIB);
    return r;
}

int grub_load_environment(Grub *grub, const char *path, bool certain, Error *error) {
    AUTO_TEXT Text text = {0};

    const int r = path ? read_counted(grub, path, &text, error) : -ENOENT;
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    FOREACH_WORD (line, text.data, "\r\n") {
        char *equals = strchr(line, '=');
        if (line[0] == '#' || !equals)
            continue;
        *equals = '\0';
        variable_set(&grub->variables, line, equals + 1, DOUBT_NONE, certain);
    }
    return 0;
}

static Tristate from_bool(bool value) {
    return value ? TRISTATE_YES : TRISTATE_NO;
}

static Tristate test_file(const Grub *grub, const char *test, const char *name) {
    AUTO_FREE char *path = boot_path_find(grub->root, name);
    struct stat info;

    if (!path || stat(path, &info) < 0)
        return TRISTATE_NO;
    return from_bool(streq(test, "-s") ? info.st_size > 0
                                       : streq(test, "-e") || streq(test, "-d") == S_ISDIR(info.st_mode));
}

static Tristate test_term(const Grub *grub, char *const *words, size_t count) {
    if (count <= 1)
        return from_bool(count == 1 && words[0][0] && !streq(words[0], "-n"));
    if (count == 2 && has_word("-n -z", words[0]))
        return from_bool(streq(words[0], "-z") == !words[1][0]);
    if (count == 2 && has_word("-e -f -s -d", words[0]))
        return test_file(grub, words[0], words[1]);
    if (count == 3 && has_word("= == !=", words[1]))
        return from_bool(streq(words[0], words[2]) != streq(words[1], "!="));
    return TRISTATE_UNKNOWN;
}

static int command_test(Grub *grub, Call *call, Error *error) {
    const size_t end = call->fields.count - (streq(field(call, 0), "[") && call->fields.count > 1);
    bool any = false, all = true;

    (void)error;
    for (size_t start = 1, i = 1; i <= end && call->doubt <= DOUBT_UNSET; i++) {
        if (i < end && !has_word("-a -o", field(call, i)))
            continue;
        const bool negated = start < i && streq(field(call, start), "!");
        const Tristate term = test_term(grub, call->fields.items + start + negated, i - start - negated);
        if (term == TRISTATE_UNKNOWN)
            return 0;
        all &= (term == TRISTATE_YES) != negated;
        if (i == end || streq(field(call, i), "-o")) {
            any |= all;
            all = true;
        }
        if (i == end)
            call->result = from_bool(any);
        start = i + 1;
    }
    return 0;
}

static int command_set(Grub *grub, Call *call, Error *error) {
    const bool is_bare = !has_word("set unset", field(call, 0));
    const char *assignment = field(call, !is_bare), *equals = strchrnul(assignment, '=');
    AUTO_FREE char *name = allocated(strndup(assignment, (size_t)(equals - assignment)));

    (void)error;
    variable_set(&grub->variables, name, equals + (*equals == '='), call->doubt, call->certain);
    return 0;
}

/* search, probe and the like put what they find on the disks into a variable. */
static int command_discover(Grub *grub, Call *call, Error *error) {
    const char *name = or_else(option_value(call, "--set"), option_value(call, "-s"));

    (void)error;
    variable_set(&grub->variables, name && name[0] != '-' ? name : "root", "", DOUBT_OPAQUE, true);
    return 0;
}

static int command_load_env(Grub *grub, Call *call, Error *error) {
    const Variable *prefix = variable_find(&grub->variables, "prefix");
    const char *named = or_else(option_value(call, "-f"), option_value(call, "--file"));
    AUTO_FREE char *name =
        named ? string_copy(named) : string_format("%s/grubenv", prefix ? prefix->value : "");
    AUTO_FREE char *path = boot_path_find(grub->root, name);

    if (named && (call->doubt > DOUBT_UNSET || (!path && !strstr(named, "grubenv"))))
        return error_set(error, ENODATA, "grub.cfg loads variables from a place that only GRUB can read");
    return grub_load_environment(grub, path, call->certain, error);
}

static int command_source(Grub *grub, Call *call, Error *error) {
    AUTO_FREE char *path = boot_path_find(grub->root, field(call, 1));

    if (call->doubt > DOUBT_UNSET && call->certain)
        return error_set(error, ENODATA, "grub.cfg reads a file that only GRUB can find");
    return path ? grub_run_file(grub, path, call->certain && call->doubt <= DOUBT_UNSET, error) : 0;
}

static int command_linux(Grub *grub, Call *call, Error *error) {
    const Strings *words = &call->statement->words;
    AUTO_TEXT Text cmdline = {0};

    for (size_t i = 2; i < words->count; i++) {
        AUTO_STRINGS Strings fields = {0};
        if (word_may_hide_parameter(grub->knowledge, &grub->variables, words->items[i]))
            return error_set(error, ENODATA, "the command line holds %.60s, whose value only GRUB knows",
                             strchr(words->items[i], '$'));
        word_expand(&grub->variables, words->items[i], &fields);
        FOREACH (text, &fields)
            text_add(&cmdline, strchr(*text, ' ') ? " \"%s\"" : " %s", *text);
    }
    if (!call->certain && grub->choice.image &&
        (!streq(grub->choice.image, field(call, 1)) || !streq(grub->choice.cmdline, cmdline.data)))
        return error_set(error, ENODATA,
                         "the entry picks its kernel line by a condition that only GRUB can decide");
    string_replace(&grub->choice.image, string_copy(field(call, 1)));
    string_replace(&grub->choice.cmdline, text_take(&cmdline));
    return 0;
}

static int command_chainload(Grub *grub, Call *call, Error *error) {
    (void)grub;
    return error_set(error, ENODATA, "the entry hands over to another program, with %s", field(call, 0));
}

static int compare_newest_first(const void *a, const void *b) {
    return version_compare(((const BlsEntry *)b)->id, ((const BlsEntry *)a)->id);
}

static int add_item(Grub *grub, MenuItem item, Error *error) {
    *LIST_ADD(&grub->menu) = item;
    if (grub->menu.count > BOOT_ENTRY_LIMIT)
        return error_set(error, E2BIG, "more than the limit of %d entries", BOOT_ENTRY_LIMIT);
    return 0;
}

/* Each entry becomes a script of one statement, as GRUB itself does it. */
static int command_blscfg(Grub *grub, Call *call, Error *error) {
    const Variable *configured = variable_find(&grub->variables, "blsdir");
    AUTO_FREE char *folder = boot_path_find(grub->root, configured ? configured->value : "/loader/entries");
    CLEANUP(bls_entries_clear) BlsEntries entries = {0};

    int r = folder ? bls_read_folder(folder, &entries, error) : 0;
    FOREACH (entry, &entries)
        *strrchr(entry->id, '.') = '\0';
    LIST_SORT(&entries, compare_newest_first);
    for (size_t i = 0; r >= 0 && i < entries.count; i++) {
        const BlsEntry *entry = &entries.items[i];
        AUTO_FREE char *text = string_format("%s '%s' %s", entry->starts_linux ? "linux" : "chainloader",
                                             entry->image, or_empty(entry->options));
        Script *script = LIST_ADD(&grub->scripts);
        r = script_parse(text, script, error);
        if (r < 0)
            return error_prefix(error, r, entry->id);
        r = add_item(grub,
                     (MenuItem){string_copy(or_else(entry->title, entry->id)),
                                string_copy(entry->id),
                                false,
                                call->certain,
                                {script->items, 0, script->count}},
                     error);
    }
    return r;
}

static const struct {
    const char *names;
    int (*run)(Grub *grub, Call *call, Error *error);
} commands[] = {
    {"[ test", command_test},
    {"set unset", command_set},
    {"search probe regexp smbios tr", command_discover},
    {"load_env", command_load_env},
    {"source . configfile", command_source},
    {"linux linuxefi linux16", command_linux},
    {"chainloader multiboot multiboot2 xen_hypervisor", command_chainload},
    {"blscfg", command_blscfg},
};

static int run_call(Grub *grub, Call *call, Error *error) {
    const char *name = field(call, 0);

    if (has_word("true false", name))
        call->result = from_bool(streq(name, "true"));
    if (strchr(name, '='))
        return command_set(grub, call, error);
    FOREACH_ROW (command, commands)
        if (has_word(command->names, name))
            return command->run(grub, call, error);
    for (size_t i = grub->functions.count; i-- > 0;)
        if (streq(grub->functions.items[i].name, name))
            return grub_run_block(grub, grub->functions.items[i].body, call->certain, error);
    return 0;
}

static int expand(Grub *grub, Call *call, Error *error) {
    FOREACH (word, &call->statement->words) {
        const size_t before = call->fields.count;
        const Doubt doubt = word_expand(&grub->variables, *word, &call->fields);
        call->doubt = MAX(call->doubt, doubt);
        /* Long words and many fields count for more, so that the limit bounds time and memory. */
        grub->steps += 1 + call->fields.count - before + strlen(*word) / 64;
        for (size_t i = before; i < call->fields.count; i++)
            grub->steps += strlen(call->fields.items[i]) / 64;
        if (grub->steps > STEP_LIMIT)
            return error_set(error, E2BIG, "the script runs longer than the limit of %d steps", STEP_LIMIT);
    }
    return 0;
}

static int define(Grub *grub, const Call *call, Block body, Error *error) {
    const char *kind = field(call, 0), *title = field(call, 1);

    if (streq(kind, "function") && call->statement->words.count > 1 &&
        grub->functions.count < BOOT_ENTRY_LIMIT)
        *LIST_ADD(&grub->functions) = (Function){call->statement->words.items[1], body};
    if (!has_word("menuentry submenu", kind))
        return 0;
    for (size_t i = 1; starts_with(title, "--"); title = field(call, i))
        i += strchr(title, '=') || streq(title, "--unrestricted") ? 1 : 2;
    return add_item(grub,
                    (MenuItem){string_copy(title), string_copy(option_value(call, "--id")),
                               streq(kind, "submenu"), call->certain, body},
                    error);
}

static int run_statements(Grub *grub, Block block, bool certain, Tristate *ret_result, Error *error);

/* Runs the branches that may be taken, and gives the index of the "fi". */
static int run_if(Grub *grub, const Statement *all, size_t *index, bool certain, Error *error) {
    bool reachable = true;

    while (!streq(all[*index].words.items[0], "fi")) {
        Tristate condition = TRISTATE_YES;
        int r = 0;
        if (!streq(all[*index].words.items[0], "else")) {
            if (reachable)
                r = run_statements(grub, (Block){all, *index + 1, all[*index].next}, certain, &condition,
                                   error);
            *index = all[*index].next;
        }
        certain &= condition != TRISTATE_UNKNOWN;
        if (r >= 0 && reachable && condition != TRISTATE_NO)
            r = grub_run_block(grub, (Block){all, *index + 1, all[*index].next}, certain, error);
        if (r < 0)
            return r;
        reachable &= condition != TRISTATE_YES;
        *index = all[*index].next;
    }
    return 0;
}

/* How often a loop runs is not worked out: its body runs once, in doubt. */
static int run_loop(Grub *grub, const Statement *all, size_t *index, Error *error) {
    const size_t body = all[*index].next;

    if (streq(all[*index].words.items[0], "for"))
        variable_set(&grub->variables, all[*index + 1].words.items[0], "", DOUBT_OPAQUE, true);
    *index = all[body].next;
    return grub_run_block(grub, (Block){all, body + 1, *index}, false, error);
}

static int run_statement(Grub *grub, Block block, size_t *index, bool certain, Tristate *ret_result,
                         Error *error) {
    const Statement *all = block.statements, *statement = &all[*index];
    const char *keyword = statement->words.items[0];
    Call call = {.statement = statement, .certain = certain};

    int r = expand(grub, &call, error);
    if (r >= 0 && streq(keyword, "if")) {
        r = run_if(grub, all, index, certain, error);
    } else if (r >= 0 && has_word("for while until", keyword)) {
        r = run_loop(grub, all, index, error);
    } else if (r >= 0 && streq(keyword, "{")) {
        *index = statement->next;
    } else if (r >= 0 && *index + 1 < block.end && streq(statement[1].words.items[0], "{")) {
        r = define(grub, &call, (Block){all, *index + 2, statement[1].next}, error);
    } else if (r >= 0) {
        r = run_call(grub, &call, error);
    }
    *ret_result = call.result;
    strings_clear(&call.fields);
    return r;
}

static int run_statements(Grub *grub, Block block, bool certain, Tristate *ret_result, Error *error) {
    int r = 0;

    if (grub->depth == CALL_DEPTH_LIMIT)
        return error_set(error, ELOOP, "calls nest deeper than the limit of %d levels", CALL_DEPTH_LIMIT);
    grub->depth++;
    for (size_t index = block.first; r >= 0 && index < block.end; index++)
        r = run_statement(grub, block, &index, certain, ret_result, error);
    grub->depth--;
    return r;
}

int grub_run_block(Grub *grub, Block block, bool certain, Error *error) {
    Tristate ignored = TRISTATE_UNKNOWN;

    return run_statements(grub, block, certain, &ignored, error);
}

int grub_run_text(Grub *grub, const char *text, bool certain, Error *error) {
    Script *script = LIST_ADD(&grub->scripts);

    const int r = script_parse(text, script, error);
    grub->steps += script->count / 4;
    return r < 0 ? r : grub_run_block(grub, (Block){script->items, 0, script->count}, certain, error);
}

int grub_run_file(Grub *grub, const char *path, bool certain, Error *error) {
    AUTO_TEXT Text text = {0};

    int r = read_counted(grub, path, &text, error);
    if (r < 0)
        return r;
    r = grub_run_text(grub, text.data, certain, error);
    return r < 0 && grub->depth == 0 ? error_prefix(error, r, path) : r;
}
