#include "boot/grub_config.h"

#include "base/file.h"
#include "boot/choice.h"
#include "boot/efi.h"

/* The grub.cfg files of the EFI partition. One either holds a menu, or is a stub that points to /boot. */
typedef struct EfiConfigs {
    Strings menus;
    Strings stubs;
} EfiConfigs;

static void efi_configs_clear(EfiConfigs *configs) {
    strings_clear(&configs->menus);
    strings_clear(&configs->stubs);
}

static char *read_config(const char *root, const char *config) {
    AUTO_FREE char *path = path_join(root, config);
    Text text = {0};
    Error ignored;

    file_read_text(path, BOOT_FILE_LIMIT_BYTES, &text, &ignored);
    return text_take(&text);
}

/* A file that is reached under two names counts once. */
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

static void add_efi_config(const char *root, const char *vendor, EfiConfigs *configs) {
    AUTO_FREE char *config = string_format("/boot/efi/EFI/%s/grub.cfg", vendor);

    if (!path_exists(root, config))
        return;

    AUTO_FREE char *text = read_config(root, config);
    const bool is_stub = (strstr(text, "configfile") || strstr(text, "source")) &&
                         !strstr(text, "menuentry") && !strstr(text, "blscfg");
    strings_add(is_stub ? &configs->stubs : &configs->menus, config);
}

/* Only the folder from which the firmware started this boot counts, if that is known. EFI/BOOT is the
 * firmware's fallback, whose program goes on to one of the others. */
static void find_efi_configs(const char *root, EfiConfigs *ret) {
    AUTO_FREE char *vendors_folder = path_join(root, "boot/efi/EFI"), *program = efi_started_program(root);
    AUTO_FREE char *started_folder = path_parent(or_empty(program));
    AUTO_STRINGS Strings vendors = {0};
    Error ignored;

    folder_list(vendors_folder, "", BOOT_ENTRY_LIMIT, &vendors, &ignored);
    FOREACH (vendor, &vendors)
        if (strcasecmp(*vendor, path_name(started_folder)) == 0 && strcasecmp(*vendor, "BOOT") != 0) {
            add_efi_config(root, *vendor, ret);
            return;
        }
    FOREACH (vendor, &vendors)
        add_efi_config(root, *vendor, ret);
}

/* With two systems on one disk, the stub may point to the other one's /boot. A stub names a file system by
 * its UUID, and so do the entries that grub-mkconfig writes for this system, before those of os-prober. */
static bool stub_points_elsewhere(const char *root, const char *stub, const char *config) {
    AUTO_FREE char *stub_text = read_config(root, stub);
    const char *search = strstr(stub_text, "search.fs_uuid ");

    if (!search)
        return false;

    AUTO_FREE char *uuid = string_until(strchr(search, ' ') + 1, " \r\n"), *own = read_config(root, config);
    char *others = strstr(own, "### BEGIN /etc/grub.d/30_os-prober");
    if (others)
        *others = '\0';
    return strstr(own, "--fs-uuid") && !strstr(own, uuid);
}

int grub_find_config(const char *root, char **ret, Error *error) {
    const bool booted_by_efi = path_exists(root, "sys/firmware/efi"),
               booted_by_bios = !booted_by_efi && path_exists(root, "sys/firmware");
    CLEANUP(efi_configs_clear) EfiConfigs efi = {0};
    AUTO_STRINGS Strings found = {0};
    int r = 0;

    if (!booted_by_bios)
        find_efi_configs(root, &efi);
    /* GRUB for EFI starts on the EFI partition, and never gets to /boot if it finds its menu there. */
    if (!booted_by_efi || efi.stubs.count > 0 || efi.menus.count == 0) {
        r = add_if_present(root, "/boot/grub/grub.cfg", &found, error);
        if (r >= 0)
            r = add_if_present(root, "/boot/grub2/grub.cfg", &found, error);
    }
    if (found.count == 1 && efi.stubs.count == 1 && efi.menus.count == 0 &&
        stub_points_elsewhere(root, efi.stubs.items[0], found.items[0]))
        return error_set(error, ENODATA, "%s leads to the menu of another system", efi.stubs.items[0]);
    for (size_t i = 0; r >= 0 && i < efi.menus.count; i++)
        r = add_if_present(root, efi.menus.items[i], &found, error);
    if (r >= 0 && found.count > 1)
        return error_set(error, ENODATA, "both %s and %s exist, and nothing tells which one GRUB reads",
                         found.items[0], found.items[1]);
    if (r >= 0 && found.count == 1)
        *ret = string_copy(found.items[0]);
    return r;
}
