#include "boot/grub_words.h"

#include <sys/param.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define SET_BY_GRUB "root grub_platform grub_cpu cmdpath chosen"
#define ALWAYS_EXPORTED SET_BY_GRUB " prefix config_directory"
/* Distributions put these on the kernel's line and leave them unset until someone needs them. */
#define USUALLY_UNSET \
    "vt_handoff tuned_params tuned_initrd extra_cmdline extra_linux_cmdline ignition_firstboot"

void variables_clear(Variables *variables) {
    FOREACH (variable, variables) {
        free(variable->name);
        free(variable->value);
    }
    LIST_CLEAR(variables);
}

const Variable *variable_find(const Variables *variables, const char *name) {
    FOREACH (variable, variables)
        if (strcmp(variable->name, name) == 0)
            return variable;
    return NULL;
}

void variable_set(Variables *variables, const char *name, const char *value, Doubt doubt, bool certain) {
    const Variable *found = variable_find(variables, name);

    if (!found && variables->count == GRUB_LIMIT_VARIABLES)
        return;
    Variable *variable = found ? &variables->items[found - variables->items] : LIST_ADD(variables);
    if (!found)
        *variable = (Variable){string_copy(name), string_copy(""), DOUBT_NONE, TRISTATE_NO};

    const bool differs = !certain && !streq(variable->value, value);
    variable->doubt = certain ? doubt : MAX(MAX(variable->doubt, doubt), differs ? DOUBT_VARIES : DOUBT_NONE);
    string_replace(&variable->value,
                   differs ? string_format("%s %s", variable->value, value) : string_copy(value));
    if (strlen(variable->value) > GRUB_LIMIT_VALUE_BYTES) {
        string_replace(&variable->value, string_copy(""));
        variable->doubt = DOUBT_OPAQUE;
    }
}

void variable_export(Variables *variables, const char *name, Tristate exported) {
    if (!variable_find(variables, name) && !has_word(SET_BY_GRUB, name))
        variable_set(variables, name, starts_with(name, "feature_") ? "y" : "", DOUBT_NONE, true);
    FOREACH (variable, variables)
        if (streq(variable->name, name) &&
            (exported != TRISTATE_UNKNOWN || variable->exported != TRISTATE_YES))
            variable->exported = exported;
}

Variables variables_inherit(const Variables *outer, bool may_inherit_all) {
    Variables inner = {0};

    FOREACH (variable, outer) {
        const bool is_kept = variable->exported == TRISTATE_YES || has_word(ALWAYS_EXPORTED, variable->name);
        const bool may_be_kept = may_inherit_all || variable->exported == TRISTATE_UNKNOWN;
        *LIST_ADD(&inner) = (Variable){string_copy(variable->name), string_copy(variable->value),
                                       variable->doubt, variable->exported};
        if (!is_kept)
            variable_set(&inner, variable->name, "", DOUBT_NONE, !may_be_kept);
    }
    return inner;
}

static const char *value_of(const Variables *variables, const char *name, Doubt *doubt) {
    const Variable *variable = variable_find(variables, name);

    if (variable) {
        *doubt = MAX(*doubt, variable->doubt);
        return variable->value;
    }
    if (starts_with(name, "feature_"))
        return "y";
    /* A function's arguments, and what GRUB learns from the machine. */
    if (strchr("0123456789?@*#", name[0]) || has_word(SET_BY_GRUB, name) ||
        variables->count == GRUB_LIMIT_VARIABLES)
        *doubt = DOUBT_OPAQUE;
    else if (!has_word(USUALLY_UNSET, name))
        *doubt = MAX(*doubt, DOUBT_UNSET);
    return "";
}

/* Reads "$name" or "${name}", and moves past it. */
static char *take_name(const char **at) {
    const bool braced = (*at)[1] == '{';
    const char *start = *at + 1 + braced;
    const size_t length = braced ? strcspn(start, "}") : MAX(strspn(start, NAME_LETTERS), 1);

    *at = start + length + (braced && start[length]);
    return allocated(strndup(start, length));
}

Doubt word_expand(const Variables *variables, const char *word, Strings *fields) {
    AUTO_TEXT Text field = {0}; /* its data stays NULL until the field exists, even if empty */
    Doubt doubt = DOUBT_NONE;
    size_t expanded_bytes = 0;
    char quote = '\0';

    for (const char *at = word; *at;) {
        if (*at == '$' && quote != '\'' && at[1] && at[1] != '"') {
            AUTO_FREE char *name = take_name(&at);
            const char *value = value_of(variables, name, &doubt);
            expanded_bytes += strlen(value);
            if (expanded_bytes > GRUB_LIMIT_VALUE_BYTES) {
                doubt = DOUBT_OPAQUE;
                continue;
            }
            for (; *value; value++)
                if (quote || !strchr(" \t\n", *value))
                    text_append(&field, value, 1);
                else if (field.data)
                    strings_add_owned(fields, text_take(&field));
        } else if (*at == '\\' && quote != '\'' && at[1] && (!quote || strchr("$\"\\\n", at[1]))) {
            text_append(&field, at + 1, at[1] != '\n');
            at += 2;
        } else if (*at == quote || (!quote && (*at == '"' || *at == '\''))) {
            quote = (char)(quote ? '\0' : *at);
            text_append(&field, at++, 0);
        } else {
            text_append(&field, at++, 1);
        }
    }
    if (field.data)
        strings_add_owned(fields, text_take(&field));
    return doubt;
}

bool word_is_doubtful(const Variables *variables, const char *word, char **ret_possible) {
    AUTO_STRINGS Strings fields = {0};
    const Doubt doubt = word_expand(variables, word, &fields);
    const char *name = word + strspn(word, "\"'");
    const size_t name_length = strcspn(name, "=$");

    if (doubt == DOUBT_NONE)
        return false;

    /* In "root=$device" only the value is in doubt. In "no$what" the name is, and that could be any. */
    AUTO_FREE char *known = strings_join(&fields, " ");
    if (name[name_length] == '=')
        *ret_possible = string_format("%.*s=? %s", (int)name_length, name, known);
    else
        *ret_possible = doubt == DOUBT_VARIES && name_length == 0 ? TAKE(known) : NULL;
    return true;
}
