#include "boot/entry.h"

#include <ctype.h>

#include "base/file.h"
#include "boot/grub.h"
#include "boot/image.h"
#include "boot/systemd_boot.h"

#define GLOBAL_GUID "8be4df61-93ca-11d2-aa0d-00e098032b8c"

void choice_clear(Choice *choice) {
    free(choice->title);
    free(choice->image);
    free(choice->release);
    free(choice->cmdline);
    *choice = (Choice){0};
}

void boot_entry_clear(BootEntry *entry) {
    parameters_clear(&entry->parameters);
    build_options_clear(&entry->next_build);
    build_options_clear(&entry->running_build);
    *entry = (BootEntry){0};
}

/* Files of two loaders are common: one is left over. Returns 1 for GRUB and 0 for systemd-boot. */
static int grub_is_in_use(const char *root, bool has_grub, Error *error) {
    AUTO_FREE char *loader = loader_variable(root, "LoaderInfo"),
                   *cmdline = file_read_value(root, "proc/cmdline");
    const bool has_entries = systemd_boot_has_files(root);

    if (path_exists(root, EFI_VARIABLES "/BootNext-" GLOBAL_GUID))
        return error_set(error, ENODATA, "the firmware's BootNext variable picks the next boot");
    if (starts_with(loader, "systemd-boot"))
        return 0;
    if (loader && !starts_with(loader, "GRUB"))
        return error_set(error, ENODATA, "the boot loader is %s, whose files mitaudit does not read", loader);
    if (has_grub && (loader || !systemd_boot_is_installed(root) || strstr(or_empty(cmdline), "BOOT_IMAGE=")))
        return 1;
    if (!has_grub && (!has_entries || loader))
        return error_set(error, ENODATA, "no configuration of GRUB or systemd-boot was found");
    if (path_exists(root, EFI_VARIABLES "/BootCurrent-" GLOBAL_GUID))
        return error_set(error, ENODATA, "the running boot did not come from systemd-boot or GRUB");
    if (has_grub && !strstr(or_empty(cmdline), "initrd=\\"))
        return error_set(error, ENODATA,
                         "both GRUB and systemd-boot are installed, and nothing tells which one runs");
    return 0;
}

static int choose(const Knowledge *knowledge, const char *root, BootEntry *entry, Choice *choice,
                  Error *error) {
    AUTO_FREE char *grub_config = NULL;

    int r = grub_find_config(root, &grub_config, error);
    if (r >= 0)
        r = grub_is_in_use(root, grub_config != NULL, error);
    if (r < 0)
        return r;
    STRING_SET(entry->loader, r > 0 ? "grub" : "systemd-boot");
    return r > 0 ? grub_choose(knowledge, root, grub_config, choice, error)
                 : systemd_boot_choose(root, choice, error);
}

/* The image's own header outranks names, since "vmlinuz" and "vmlinuz-linux" tell nothing. */
static void find_release(const char *root, const Choice *choice, BootEntry *entry) {
    AUTO_FREE char *path = choice->image ? boot_path_find(root, choice->image) : NULL;
    AUTO_FREE char *from_header = path ? image_release(path) : NULL,
                   *target = path ? realpath(path, NULL) : NULL;
    const char *dash = strchr(path_name(or_else(target, or_empty(choice->image))), '-');
    const char *from_name =
        dash && isdigit((unsigned char)dash[1]) && !ends_with(dash, ".efi") ? dash + 1 : NULL;

    STRING_SET(entry->kernel, or_else(from_header, or_else(from_name, choice->release)));
}

/* Also gives the command line that is built in, which comes before the loader's or replaces it. */
static void read_build(const Knowledge *knowledge, const char *root, const char *release, BuildOptions *build,
                       char **ret_built_in, bool *ret_replaces) {
    AUTO_FREE char *in_boot = string_format("boot/config-%s", release),
                   *in_modules = string_format("usr/lib/modules/%s/config", release);
    AUTO_FREE char *path = path_join(root, path_exists(root, in_boot) ? in_boot : in_modules);
    AUTO_TEXT Text text = {0};
    Error ignored;

    build->installed = release[0] && !strchr(release, '/') &&
                       file_read_text(path, BOOT_FILE_LIMIT_BYTES, &text, &ignored) >= 0;
    if (!build->installed)
        return;
    FOREACH_WORD (line, text.data, "\r\n") {
        const char *unset = ends_with(line, " is not set") ? starts_with(line, "# CONFIG_") : NULL;
        const char *option = unset ? unset : starts_with(line, "CONFIG_");
        if (!option)
            continue;

        AUTO_FREE char *name = string_until(option, "= ");
        const char *value = unset ? "=n" : option + strlen(name);
        if (knowledge_has_build_option(knowledge, name))
            build_options_add(build, name, streq(value, "=y"));
        if (ret_built_in && streq(name, "CMDLINE") && strlen(value) > 3)
            string_replace(ret_built_in, string_format("%.*s", (int)strlen(value) - 3, value + 2));
        if (ret_replaces && has_word("CMDLINE_OVERRIDE CMDLINE_FORCE", name))
            *ret_replaces |= streq(value, "=y");
    }
}

static int find(const Knowledge *knowledge, const char *root, BootEntry *entry, Error *error) {
    CLEANUP(choice_clear) Choice choice = {0};
    AUTO_FREE char *built_in = NULL, *running = file_read_value(root, "proc/sys/kernel/osrelease");
    bool replaces = false;

    const int r = choose(knowledge, root, entry, &choice, error);
    if (r < 0)
        return r;
    STRING_SET(entry->title, choice.title);
    find_release(root, &choice, entry);
    read_build(knowledge, root, entry->kernel, &entry->next_build, &built_in, &replaces);
    read_build(knowledge, root, or_empty(running), &entry->running_build, NULL, NULL);

    AUTO_FREE char *cmdline =
        string_format("%s %s", or_empty(built_in), replaces && built_in ? "" : or_empty(choice.cmdline));
    return cmdline_parse(knowledge, cmdline, &entry->parameters, error);
}

void boot_entry_find(const Knowledge *knowledge, const char *root, BootEntry *ret) {
    Error error;

    *ret = (BootEntry){0};
    ret->known = find(knowledge, root, ret, &error) >= 0;
    if (!ret->known) {
        boot_entry_clear(ret);
        STRING_SET(ret->reason, error.text);
    }
}

bool boot_entries_equal(const BootEntry *a, const BootEntry *b) {
    return a->known == b->known && streq(a->reason, b->reason) && streq(a->loader, b->loader) &&
           streq(a->title, b->title) && streq(a->kernel, b->kernel) &&
           parameters_equal(&a->parameters, &b->parameters) &&
           build_options_equal(&a->next_build, &b->next_build) &&
           build_options_equal(&a->running_build, &b->running_build);
}

void boot_entry_name_to_json(const BootEntry *entry, Json *object) {
    json_put_bool(object, "known", entry->known);
    json_put_string(object, "reason", entry->reason);
    json_put_string(object, "loader", entry->loader);
    json_put_string(object, "entry", entry->title);
    json_put_string(object, "kernel", entry->kernel);
}

void boot_entry_to_json(const BootEntry *entry, Json *object) {
    boot_entry_name_to_json(entry, object);
    parameters_to_json(&entry->parameters, json_put_array(object, "parameters"));
    build_options_to_json(&entry->next_build, object, "build_options");
    build_options_to_json(&entry->running_build, object, "running_build_options");
}

int boot_entry_from_json(Json *object, BootEntry *ret, Error *error) {
    *ret = (BootEntry){.known = json_get_bool(object, "known")};
    STRING_SET(ret->reason, json_get_string(object, "reason"));
    STRING_SET(ret->loader, json_get_string(object, "loader"));
    STRING_SET(ret->title, json_get_string(object, "entry"));
    STRING_SET(ret->kernel, json_get_string(object, "kernel"));
    build_options_from_json(object, "build_options", &ret->next_build);
    build_options_from_json(object, "running_build_options", &ret->running_build);
    return parameters_from_json(json_get(object, "parameters"), &ret->parameters, error);
}
