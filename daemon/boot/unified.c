#include "boot/unified.h"

#include "base/file.h"
#include "boot/efi.h"
#include "boot/image.h"
#include "boot/paths.h"

static int add_addons(const char *folder, Choice *choice, Error *error) {
    AUTO_STRINGS Strings names = {0};

    int r = folder ? folder_list(folder, ".addon.efi", BOOT_ENTRY_LIMIT, &names, error) : 0;
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name), *more = NULL;
        r = image_section_text(path, ".cmdline", &more, error);
        if (r < 0)
            return r;
        string_replace(&choice->cmdline, string_format("%s %s", choice->cmdline, or_empty(more)));
        strings_add(&choice->addon_paths, path);
    }
    return r < 0 && r != -ENOENT ? r : 0;
}

int unified_image_describe(const char *root, const char *options, Choice *choice, Error *error) {
    const char *image = choice->image_path;
    const Tristate secure_boot = efi_secure_boot(root);
    AUTO_FREE char *own = NULL, *profile = NULL, *beside = string_format("%s.extra.d", image),
                   *global = boot_mounts_find(root, "loader/addons");

    int r = image_section_text(image, ".cmdline", &own, error);
    if (r < 0)
        return r;
    if (image_section_text(image, ".profile", &profile, error) > 0)
        return error_set(error, ENODATA, "%s has several profiles", image);
    if (own && options && secure_boot == TRISTATE_UNKNOWN)
        return error_set(error, ENODATA,
                         "whether the entry's options replace those in %s depends on Secure Boot, whose "
                         "state cannot be read",
                         image);

    /* Secure Boot keeps a line that was signed with the image from being replaced. */
    const bool is_locked = own && secure_boot == TRISTATE_YES;
    choice->is_unified = true;
    choice->cmdline = string_copy(options && !is_locked ? options : or_empty(own));
    r = add_addons(global, choice, error);
    return r < 0 ? r : add_addons(beside, choice, error);
}
