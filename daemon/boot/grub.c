#include "boot/grub.h"

#include "base/file.h"
#include "boot/grub_run.h"

static int add_if_present(const char *root, const char *config, Strings *found, Error *error) {
    AUTO_FREE char *path = path_join(root, config), *target = realpath(path, NULL);

    if (!target)
        return errno == EACCES ? error_set_path(error, EACCES, path) : 0;
    FOREACH (other, found) {
        AUTO_FREE char *other_path = path_join(root, *other), *other_target = realpath(other_path, NULL);
        if (streq(target, other_target))
            return 0;
    }
    strings_add(found, config);
    return 0;
}

int grub_find_config(const char *root, char **ret, Error *error) {
    AUTO_FREE char *vendors_folder = path_join(root, "boot/efi/EFI");
    AUTO_STRINGS Strings found = {0}, vendors = {0};

    int r = add_if_present(root, "/boot/grub/grub.cfg", &found, error);
    if (r >= 0)
        r = add_if_present(root, "/boot/grub2/grub.cfg", &found, error);
    /* Where /boot has one, the EFI partition's is a stub that points to it. */
    if (r >= 0 && found.count == 0)
        folder_list(vendors_folder, "", BOOT_ENTRY_LIMIT, &vendors, error);
    for (size_t i = 0; r >= 0 && i < vendors.count; i++) {
        AUTO_FREE char *config = string_format("/boot/efi/EFI/%s/grub.cfg", vendors.items[i]);
        r = add_if_present(root, config, &found, error);
    }
    if (r >= 0 && found.count > 1)
        return error_set(error, ENODATA, "both %s and %s exist, and nothing tells which one GRUB reads",
                         found.items[0], found.items[1]);
    if (r >= 0 && found.count == 1)
        *ret = string_copy(found.items[0]);
    return r;
}

/* By index, title or id. GRUB falls back on the first entry when nothing fits. */
static int find_item(const Menu *menu, const char *wanted, const MenuItem **ret, Error *error) {
    uint64_t index = 0;

    if (menu->count == 0)
        return error_set(error, ENODATA, "GRUB's menu has no entries");
    if (!parse_unsigned(wanted, 10, &index))
        FOREACH (item, menu)
            if (wanted[0] && (streq(item->title, wanted) || streq(item->id, wanted))) {
                *ret = item;
                return 0;
            }
    index = index < menu->count ? index : 0;
    for (size_t i = 0; i <= index; i++)
        if (!menu->items[i].certain)
            return error_set(error, ENODATA,
                             "which entry is number %zu depends on a condition that only GRUB can decide",
                             (size_t)index);
    *ret = &menu->items[index];
    return 0;
}

/* Cuts the first step off "submenu>entry". A doubled '>' stands for itself. */
static char *take_step(const char **path) {
    Text step = {0};

    for (; **path && (**path != '>' || (*path)[1] == '>'); *path += **path == '>' ? 2 : 1)
        text_append(&step, *path, 1);
    *path += **path == '>';
    return text_take(&step);
}

static int enter(Grub *grub, const char *path, Error *error) {
    for (;;) {
        CLEANUP(menu_clear) Menu menu = TAKE(grub->menu);
        AUTO_FREE char *step = take_step(&path);
        const MenuItem *item = NULL;

        int r = find_item(&menu, step, &item, error);
        if (r < 0)
            return r;
        r = grub_run_block(grub, item->body, true, error);
        if (r < 0)
            return r;
        if (item->is_submenu)
            continue;
        if (!grub->choice.image)
            return error_set(error, ENODATA, "the entry '%s' starts no Linux kernel", item->title);
        grub->choice.title = string_copy(item->title);
        return 0;
    }
}

int grub_choose(const Knowledge *knowledge, const char *root, const char *config, Choice *ret, Error *error) {
    CLEANUP(grub_clear) Grub grub = {.knowledge = knowledge, .root = root};
    AUTO_FREE char *prefix = path_parent(config), *path = path_join(root, config);
    AUTO_FREE char *folder = path_parent(path), *environment = path_join(folder, "grubenv");

    variable_set(&grub.variables, "prefix", prefix, DOUBT_NONE, true);
    variable_set(&grub.variables, "config_directory", prefix, DOUBT_NONE, true);
    /* Some distributions load it before grub.cfg, in a script built into GRUB. */
    int r = grub_load_environment(&grub, environment, true, error);
    if (r >= 0)
        r = grub_run_file(&grub, path, true, error);
    if (r < 0)
        return r;

    const Variable *wanted = variable_find(&grub.variables, "default");
    if (wanted && wanted->doubt > DOUBT_UNSET)
        return error_set(error, ENODATA,
                         "%s: the default entry depends on a condition that only GRUB can decide", path);

    AUTO_FREE char *steps = string_copy(wanted ? wanted->value : "0");
    r = enter(&grub, steps, error);
    if (r < 0)
        return error_prefix(error, r, path);
    *ret = TAKE(grub.choice);
    return 0;
}
