#include "boot/loader.h"

#include "base/file.h"
#include "boot/efi.h"
#include "boot/grub.h"
#include "boot/grub_config.h"
#include "boot/ostree.h"
#include "boot/paths.h"
#include "boot/systemd_boot.h"

/* What the running boot shows of the loader that started it. */
typedef struct RunningBoot {
    const char *root;
    char *cmdline;
    char *loader_info;   /* which systemd-boot, newer GRUBs and some others set */
    bool has_boot_image; /* GRUB puts BOOT_IMAGE= on every kernel's line */
    bool has_initrd; /* and never initrd=, which loaders that use the kernel's EFI stub do, and SYSLINUX */
} RunningBoot;

static void running_boot_clear(RunningBoot *boot) {
    free(boot->cmdline);
    free(boot->loader_info);
}

static bool has_value(const char *cmdline, const char *prefix) {
    AUTO_FREE char *value = cmdline_value(cmdline, prefix);

    return value != NULL;
}

static bool other_loader_is_installed(const char *root) {
    static const char *const files[] = {"refind_linux.conf", "EFI/refind", "limine.conf", "limine",
                                        "EFI/limine"};

    FOREACH_ROW (file, files)
        if (boot_mounts_have(root, *file))
            return true;
    return false;
}

/* A tree without /sys/firmware is a partial copy, whose command line may have been trimmed. There the lack
 * of BOOT_IMAGE= counts only beside some other sign. */
static bool grub_did_not_start(const RunningBoot *boot) {
    return !boot->has_boot_image && (path_exists(boot->root, "sys/firmware") || boot->has_initrd ||
                                     other_loader_is_installed(boot->root));
}

/* Files of two loaders are common: one is left over. Returns 1 for GRUB and 0 for systemd-boot. */
static int grub_is_in_use(const RunningBoot *boot, const char *grub_config, Error *error) {
    const char *root = boot->root, *info = boot->loader_info;

    if (info && !starts_with(info, "GRUB"))
        return error_set(error, ENODATA, "the boot loader is %s, whose files mitaudit does not read", info);
    if (grub_config && (info || boot->has_boot_image))
        return 1;
    if (grub_config && !systemd_boot_is_installed(root))
        return grub_did_not_start(boot)
                   ? error_set(error, ENODATA, "%s exists, but GRUB did not start the running boot",
                               grub_config)
                   : 1;
    if (!grub_config && (info || !systemd_boot_has_files(root)))
        return error_set(error, ENODATA, "no configuration of GRUB or systemd-boot was found");
    /* The variables can be read, and systemd-boot would have named itself there. */
    if (efi_has_global_variable(root, "BootCurrent"))
        return error_set(error, ENODATA, "the running boot did not come from systemd-boot or GRUB");
    if (grub_config && !boot->has_initrd)
        return error_set(error, ENODATA,
                         "both GRUB and systemd-boot are installed, and nothing tells which one runs");
    return 0;
}

static int choose_entry(const RunningBoot *boot, const char **ret_name, Choice *ret, Error *error) {
    AUTO_FREE char *config = NULL;
    int r = 0;

    if (!starts_with(boot->loader_info, "systemd-boot")) {
        r = grub_find_config(boot->root, &config, error);
        if (r >= 0)
            r = grub_is_in_use(boot, config, error);
    }
    if (r < 0)
        return r;
    *ret_name = r > 0 ? LOADER_GRUB : LOADER_SYSTEMD_BOOT;
    if (r == 0)
        return systemd_boot_choose(boot->root, ret, error);

    r = grub_choose(boot->root, config, ret, error);
    if (r >= 0 && !boot->loader_info && boot->has_initrd && !has_value(ret->cmdline, "initrd="))
        return error_set(error, ENODATA, "%s exists, but GRUB did not start the running boot", config);
    return r;
}

/* Another root file system alone proves nothing, since disks are migrated; nor does another machine id,
 * since images are cloned. */
static bool starts_another_system(const RunningBoot *boot, const Choice *choice) {
    AUTO_FREE char *running = cmdline_value(boot->cmdline, "root=UUID="),
                   *next = cmdline_value(choice->cmdline, "root=UUID="),
                   *machine_id = file_read_value(boot->root, "etc/machine-id");

    return !texts_agree(running, next) &&
           (!choice->image_path || !texts_agree(machine_id, choice->machine_id));
}

int loader_choose(const char *root, const char **ret_name, Choice *ret, Error *error) {
    CLEANUP(running_boot_clear)
    RunningBoot boot = {root, file_read_value(root, "proc/cmdline"), efi_loader_variable(root, "LoaderInfo")};
    AUTO_FREE char *proxmox_partitions = file_read_value(root, "etc/kernel/proxmox-boot-uuids");

    boot.has_boot_image = has_value(boot.cmdline, "BOOT_IMAGE=");
    boot.has_initrd = has_value(boot.cmdline, "initrd=");
    if (efi_has_global_variable(root, "BootNext"))
        return error_set(error, ENODATA, "the firmware's BootNext variable picks the next boot");
    if (!is_empty(proxmox_partitions))
        return error_set(error, ENODATA,
                         "proxmox-boot-tool keeps the boot files on partitions that are not mounted");
    if (ostree_has_staged_deployment(root)) {
        *ret_name = LOADER_OSTREE;
        return ostree_choose(root, ret, error);
    }

    const int r = choose_entry(&boot, ret_name, ret, error);
    if (r >= 0 && starts_another_system(&boot, ret))
        return error_set(error, ENODATA, "the entry '%s' starts another system", or_empty(ret->title));
    return r;
}
