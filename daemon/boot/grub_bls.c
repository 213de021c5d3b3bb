#include "boot/grub_bls.h"

#include "base/file.h"
#include "boot/bls.h"
#include "boot/entry_order.h"
#include "boot/paths.h"

static int compare_newest_first(const void *a, const void *b) {
    return package_name_compare(((const BlsEntry *)b)->file_name, ((const BlsEntry *)a)->file_name);
}

/* An entry without options gets default_kernelopts, and so does one whose options are only variables that
 * have no value. */
static const char *options_of(const Grub *grub, const BlsEntry *entry) {
    const char *fallback = grub_variable(grub, "default_kernelopts");
    AUTO_FREE char *words = string_copy(or_empty(entry->options));

    FOREACH_WORD (word, words, " \t")
        if (word[0] != '$' || word[1] == '{' || grub_variable(grub, word + 1)[0])
            return entry->options;
    return or_else(fallback, or_empty(entry->options));
}

/* The files that early_initrd names lie beside the entry's own, and go before them. */
static void add_initrd_line(const Grub *grub, const BlsEntry *entry, Text *script) {
    AUTO_FREE char *early = string_copy(grub_variable(grub, "early_initrd"));
    AUTO_FREE char *first =
        string_until(entry->initrds.count > 0 ? entry->initrds.items[0] : entry->image, " ");
    const int folder_length = (int)(path_name(first) - first);

    text_add(script, "initrd");
    FOREACH_WORD (name, early, " ")
        text_add(script, " %.*s%s", folder_length, first, name);
    FOREACH (name, &entry->initrds)
        text_add(script, " %s", *name);
}

/* GRUB itself turns each file into a script, so quotes and variables in it mean what they do in grub.cfg. */
static int add_entry(Grub *grub, const BlsEntry *entry, bool certain, Error *error) {
    AUTO_TEXT Text script = {0};
    Block body;

    if (streq(grub_variable(grub, "save_default"), "true"))
        text_add(&script, "savedefault\n");
    text_add(&script, "%s '%s' %s\n", entry->starts_linux ? "linux" : "chainloader", entry->image,
             options_of(grub, entry));
    add_initrd_line(grub, entry, &script);

    const int r = grub_add_script(grub, script.data, &body, error);
    if (r < 0)
        return error_prefix(error, r, entry->file_name);
    return grub_add_item(grub,
                         (MenuItem){.title = string_copy(or_else(entry->title, entry->image)),
                                    .id = string_copy(entry->file_name),
                                    .certain = certain,
                                    .body = body},
                         error);
}

int grub_command_blscfg(Grub *grub, Call *call, Error *error) {
    AUTO_FREE char *folder =
        boot_path_find(grub->root, or_else(grub_variable(grub, "blsdir"), "/loader/entries"));
    CLEANUP(bls_entries_clear) BlsEntries entries = {0};

    if (call->fields.count > 1)
        return error_set(error, ENODATA, "grub.cfg gives blscfg an argument, which mitaudit does not follow");
    grub->is_red_hats = grub->may_export_all = true;

    int r = folder ? bls_read_folder(folder, BLS_GRUB, &entries, error) : 0;
    /* Entries are sorted and named without ".conf". */
    FOREACH (entry, &entries)
        *strrchr(entry->file_name, '.') = '\0';
    LIST_SORT(&entries, compare_newest_first);
    for (size_t i = 0; r >= 0 && i < entries.count; i++)
        r = add_entry(grub, &entries.items[i], call->certain, error);
    return r;
}
