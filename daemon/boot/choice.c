#include "boot/choice.h"

void choice_forget_doubtful_words(Choice *choice) {
    FOREACH (doubtful, &choice->doubtful_words) {
        free(doubtful->word);
        free(doubtful->possible);
    }
    LIST_CLEAR(&choice->doubtful_words);
}

void choice_clear(Choice *choice) {
    char *const strings[] = {choice->title,   choice->image,      choice->image_path,  choice->release,
                             choice->cmdline, choice->machine_id, choice->initrd_doubt};

    FOREACH_ROW (string, strings)
        free(*string);
    choice_forget_doubtful_words(choice);
    strings_clear(&choice->initrd_paths);
    strings_clear(&choice->addon_paths);
    *choice = (Choice){0};
}

void choice_add_initrd(Choice *choice, const char *name, char *owned_path) {
    if (owned_path)
        strings_add_owned(&choice->initrd_paths, owned_path);
    else if (!choice->initrd_doubt)
        choice->initrd_doubt = string_format("the next boot's initrd %.200s was not found", name);
}

char *cmdline_value(const char *cmdline, const char *prefix) {
    AUTO_FREE char *words = string_copy(or_empty(cmdline));
    const char *value = NULL;

    FOREACH_WORD (word, words, " \t\n")
        if (starts_with(word, prefix))
            value = word + strlen(prefix);
    return string_copy(value);
}
