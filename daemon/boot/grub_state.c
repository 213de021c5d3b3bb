#include "boot/grub_state.h"

#include "base/file.h"
#include "boot/paths.h"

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

int grub_add_item(Grub *grub, MenuItem item, Error *error) {
    *LIST_ADD(&grub->menu) = item;
    if (grub->menu.count > BOOT_ENTRY_LIMIT)
        return error_set(error, E2BIG, "more than the limit of %d entries", BOOT_ENTRY_LIMIT);
    return 0;
}

int grub_read_file(Grub *grub, const char *path, Text *ret, Error *error) {
    const int r = loader_file_read(path, BOOT_FILE_LIMIT_BYTES, ret, error);

    grub->bytes_read += ret->length;
    if (r >= 0 && grub->bytes_read > 2 * BOOT_FILE_LIMIT_BYTES)
        return error_set(error, EFBIG, "the files that grub.cfg reads pass the limit of %zu KiB",
                         2 * BOOT_FILE_LIMIT_BYTES / KIB);
    return r;
}

int grub_add_script(Grub *grub, const char *text, Block *ret, Error *error) {
    Script *script = LIST_ADD(&grub->scripts);

    const int r = script_parse(text, script, error);
    /* Statements that never run take memory too. */
    grub->steps += script->count / 4;
    *ret = (Block){script->items, 0, script->count};
    return r;
}

const char *grub_variable(const Grub *grub, const char *name) {
    const Variable *variable = variable_find(&grub->variables, name);

    return variable ? variable->value : "";
}

const char *call_field(const Call *call, size_t index) {
    return index < call->fields.count ? call->fields.items[index] : "";
}

const char *call_option(const Call *call, const char *option) {
    for (size_t i = 1; i < call->fields.count; i++) {
        const char *rest = starts_with(call_field(call, i), option);
        if (rest && (!*rest || *rest == '='))
            return *rest ? rest + 1 : call_field(call, i + 1);
    }
    return NULL;
}
