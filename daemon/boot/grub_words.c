#include "boot/grub_words.h"

#include <sys/param.h>

#include "machine/cmdline.h"

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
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
        *variable = (Variable){string_copy(name), string_copy(""), DOUBT_NONE};

    const bool differs = !certain && !streq(variable->value, value);
    variable->doubt = certain ? doubt : MAX(MAX(variable->doubt, doubt), differs ? DOUBT_VARIES : DOUBT_NONE);
    string_replace(&variable->value,
                   differs ? string_format("%s %s", variable->value, value) : string_copy(value));
    if (strlen(variable->value) > GRUB_LIMIT_VALUE_BYTES) {
        string_replace(&variable->value, string_copy(""));
        variable->doubt = DOUBT_OPAQUE;
    }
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
    if (strchr("0123456789?@*#", name[0]) || has_word("root grub_platform grub_cpu cmdpath chosen", name) ||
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

bool word_may_hide_parameter(const Knowledge *knowledge, const Variables *variables, const char *word) {
    AUTO_STRINGS Strings fields = {0};
    CLEANUP(parameters_clear) Parameters parameters = {0};
    const Doubt doubt = word_expand(variables, word, &fields);
    const size_t name_length = strcspn(word, "=$");
    Error ignored;

    if (doubt == DOUBT_NONE)
        return false;
    if (word[name_length] == '=') {
        AUTO_FREE char *name = allocated(strndup(word, name_length));
        return knowledge_parameter(knowledge, name + strspn(name, "\"'")) != NULL;
    }

    AUTO_FREE char *possible = strings_join(&fields, " ");
    return doubt != DOUBT_VARIES || cmdline_parse(knowledge, possible, &parameters, &ignored) < 0 ||
           parameters.count > 0;
}
