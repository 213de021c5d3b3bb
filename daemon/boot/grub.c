#include "boot/grub.h"

#include <ctype.h>

#include "base/file.h"
#include "boot/grub_commands.h"
#include "boot/grub_run.h"

#define BLOCK_CAVEAT "GRUB keeps one-time choices in a disk block that cannot be read; none is assumed"

/* Cuts the first step off "submenu>entry". A doubled '>' stands for itself. */
static char *take_step(const char **path) {
    Text step = {0};

    for (; **path && (**path != '>' || (*path)[1] == '>'); *path += **path == '>' ? 2 : 1)
        text_append(&step, *path, 1);
    *path += **path == '>';
    return text_take(&step);
}

static const MenuItem *item_by_name(const Menu *menu, const char *name) {
    FOREACH (item, menu)
        if (name[0] && (streq(item->title, name) || streq(item->id, name)))
            return item;
    return NULL;
}

/* GRUB reads a number as C does, after any blanks and whatever follows it: " 3" and "3rd kernel" are both 3.
 * Only a step that begins with none is a title or an id. When nothing fits, it takes the first entry. */
static int find_item(const Grub *grub, const Menu *menu, const char *step, const MenuItem **ret,
                     Error *error) {
    const bool is_number = isdigit((unsigned char)step[strspn(step, " \t")]);

    if (menu->count == 0)
        return error_set(error, ENODATA, "GRUB's menu has no entries");
    *ret = !is_number || grub->is_red_hats ? item_by_name(menu, step) : NULL;
    if (*ret && !(*ret)->certain)
        return error_set(error, ENODATA, "only GRUB can decide whether its menu has the entry '%s'", step);
    if (*ret)
        return 0;

    const unsigned long number = is_number ? strtoul(step, NULL, 0) : 0;
    const size_t index = number < menu->count ? number : 0;
    for (size_t i = 0; i <= index; i++)
        if (!menu->items[i].certain)
            return error_set(error, ENODATA,
                             "which entry is number %zu depends on a condition that only GRUB can decide",
                             index);
    *ret = &menu->items[index];
    return 0;
}

/* Runs the default entry of the current menu. Returns 1 if that led to another menu. */
static int enter_default(Grub *grub, Error *error) {
    const Variable *variable = variable_find(&grub->variables, "default");
    CLEANUP(menu_clear) Menu menu = TAKE(grub->menu);
    const MenuItem *item = NULL;

    if (variable && variable->doubt > DOUBT_UNSET)
        return error_set(error, ENODATA,
                         "the default entry depends on a condition that only GRUB can decide");

    AUTO_FREE char *path = string_copy(grub_variable(grub, "default"));
    const char *rest = path;
    AUTO_FREE char *step = take_step(&rest);
    int r = find_item(grub, &menu, step, &item, error);
    if (r < 0)
        return r;
    if (starts_with(item->id, "osprober-"))
        return error_set(error, ENODATA, "the entry '%s' starts another system", item->title);
    if (item->is_submenu) {
        CLEANUP(variables_clear) Variables outer = TAKE(grub->variables);
        grub->variables = variables_inherit(&outer, grub->may_export_all);
    }
    variable_set(&grub->variables, "default", rest, DOUBT_NONE, true);
    grub->flow = FLOW_ON;
    r = grub_run_block(grub, item->body, true, error);
    if (r < 0)
        return r;
    if (grub->flow != FLOW_BOOTED && (item->is_submenu || grub->flow == FLOW_NEW_MENU))
        return 1;
    if (!grub->choice.image)
        return error_set(error, ENODATA, "the entry '%s' starts no Linux kernel", item->title);
    grub->choice.title = string_copy(item->title);
    return 0;
}

int grub_choose(const char *root, const char *config, Choice *ret, Error *error) {
    CLEANUP(grub_clear) Grub grub = {.root = root, .may_export_all = strstr(config, "/grub2/") != NULL};
    AUTO_FREE char *prefix = path_parent(config), *path = path_join(root, config);
    AUTO_FREE char *folder = path_parent(path), *environment = path_join(folder, "grubenv");

    variable_set(&grub.variables, "prefix", prefix, DOUBT_NONE, true);
    variable_set(&grub.variables, "config_directory", prefix, DOUBT_NONE, true);
    grub_declare_environment(&grub, environment);
    int r = grub_run_file(&grub, path, true, error);
    if (r < 0)
        return r;

    /* The limit on steps ends a menu that leads back to itself. */
    for (r = grub.flow != FLOW_BOOTED; r > 0;)
        r = enter_default(&grub, error);
    if (r == 0 && grub.saves_choice_to_block)
        r = error_set(error, ENODATA, "GRUB remembers the last entry in a disk block that only it can read");
    if (r < 0)
        return error_prefix(error, r, path);
    *ret = TAKE(grub.choice);
    ret->caveat = grub.loads_from_block ? BLOCK_CAVEAT : NULL;
    return 0;
}
