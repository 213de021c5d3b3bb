#include "boot/systemd_boot_entries.h"

#include <fnmatch.h>

#include "base/file.h"
#include "boot/image.h"
#include "boot/paths.h"
#include "machine/cpu.h"
#include "machine/os_release.h"

/* The loader passes over a program without an .osrel section, or one that gives no name there. */
static int read_images(const char *partition, BlsEntries *entries, Error *error) {
    AUTO_FREE char *folder = path_join(partition, "EFI/Linux");
    AUTO_STRINGS Strings names = {0};

    int r = folder_list(folder, "", BOOT_ENTRY_LIMIT, &names, error);
    if (r < 0)
        return r == -ENOENT ? 0 : r;
    FOREACH (name, &names) {
        AUTO_FREE char *path = path_join(folder, *name), *os_release = NULL;
        if (fnmatch("*.efi", *name, FNM_CASEFOLD) != 0 || path_is_folder(path))
            continue;
        r = image_section_text(path, ".osrel", &os_release, error);
        if (r < 0)
            return r;

        char *title = os_release_value(os_release, "PRETTY_NAME IMAGE_ID NAME ID");
        if (title)
            *LIST_ADD(entries) = (BlsEntry){
                .file_name = string_copy(*name),
                .title = title,
                .version = os_release_value(os_release, "IMAGE_VERSION VERSION VERSION_ID BUILD_ID"),
                .sort_key = os_release_value(os_release, "IMAGE_ID ID"),
                .image = path_join("/EFI/Linux", *name),
            };
    }
    return 0;
}

static int read_partition(const char *partition, BlsEntries *entries, Error *error) {
    AUTO_FREE char *folder = path_join(partition, "loader/entries");

    int r = bls_read_folder(folder, BLS_SYSTEMD, entries, error);
    if (r >= 0)
        r = read_images(partition, entries, error);
    FOREACH (entry, entries)
        if (!entry->partition)
            entry->partition = string_copy(partition);
    return r;
}

/* EFI's name for the firmware's architecture, or NULL if it is not known. */
static const char *efi_architecture(const char *root) {
    static const struct {
        const char *with_64_bits;
        const char *with_32_bits;
    } names[ARCHITECTURE_COUNT] = {
        [ARCHITECTURE_X86] = {"x64", "ia32"},
        [ARCHITECTURE_ARM] = {"aa64", "arm"},
        [ARCHITECTURE_RISCV] = {"riscv64", "riscv32"},
    };
    AUTO_FREE char *bits = file_read_value(root, "sys/firmware/efi/fw_platform_size");
    const Architecture architecture = cpu_read_first(root).architecture;

    return streq(bits, "32") ? names[architecture].with_32_bits : names[architecture].with_64_bits;
}

static bool has_image(const BlsEntry *entry) {
    AUTO_FREE char *path = boot_path_find_in(entry->partition, entry->image);

    return path != NULL;
}

static void drop_unusable(const char *root, BlsEntries *entries) {
    bool any_image = false, any_architecture = false;

    FOREACH (entry, entries) {
        any_image |= has_image(entry);
        any_architecture |= entry->architecture != NULL;
    }

    const char *architecture = any_architecture ? efi_architecture(root) : NULL;
    for (size_t i = entries->count; i-- > 0;) {
        BlsEntry *entry = &entries->items[i];
        const bool is_foreign =
            entry->architecture && architecture && strcasecmp(entry->architecture, architecture) != 0;
        /* No image at all means a copy of the text files, not a machine that cannot boot. */
        const bool lacks_image = any_image && !has_image(entry);
        /* The loader keeps such names for the entries that it makes itself. */
        const bool is_reserved = fnmatch("auto-*", entry->file_name, FNM_CASEFOLD) == 0;
        if (is_foreign || lacks_image || is_reserved) {
            bls_entry_clear(entry);
            LIST_REMOVE(entries, i);
        }
    }
}

int systemd_boot_read_entries(const char *root, BlsEntries *entries, Error *error) {
    /* Beside an EFI partition of its own, a /boot with GRUB's folder is not one that this loader reads. */
    const bool boot_is_grubs =
        (path_exists(root, "boot/grub") || path_exists(root, "boot/grub2")) &&
        (path_exists(root, "efi/loader/entries") || path_exists(root, "boot/efi/loader/entries"));

    FOREACH_ROW (mount, boot_mounts) {
        AUTO_FREE char *partition = path_join(root, *mount);
        const int r = boot_is_grubs && streq(*mount, "boot") ? 0 : read_partition(partition, entries, error);
        if (r < 0)
            return r;
    }
    drop_unusable(root, entries);
    return entries->count > 0 ? 0 : error_set(error, ENODATA, "systemd-boot has no entries");
}
