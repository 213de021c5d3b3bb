/* Which loader and which of its files count, ostree's staged deployments, and what an entry carries. */
#include "unit/boot_trees.h"

#define STALE_MENU "menuentry a { search --fs-uuid aaaa; linux /vmlinuz-5.10 nosmt; }\n"
#define STAGED "run/ostree/staged-deployment"
#define MODULES "ostree/deploy/os/deploy/new.0/usr/lib/modules/6.13/"

static void no_boot_files(void **state) {
    assert_cannot_tell(*state, "no configuration");
}

static void files_of_two_loaders(void **state) {
    put(*state, "boot/grub/grub.cfg", STALE_MENU);
    put(*state, "boot/loader/entries/linux.conf", "linux /vmlinuz-6.12\noptions nopti\n");
    put(*state, "boot/loader/loader.conf", "");
    assert_cannot_tell(*state, "nothing tells which");
    put(*state, "proc/cmdline", "initrd=\\initrd.img");
    assert_boots(*state, "6.12 nopti");
    put(*state, "proc/cmdline", "BOOT_IMAGE=/vmlinuz");
    assert_boots(*state, "5.10 nosmt");
    put_loader_variable(*state, "LoaderInfo", "systemd-boot 252");
    assert_boots(*state, "6.12 nopti");
    put(*state, "efi/loader/entries/a.conf", "linux /vmlinuz-6.12\noptions mds=off\n");
    assert_boots(*state, "6.12 mds=off");
    put_loader_variable(*state, "LoaderInfo", "Limine 9");
    assert_cannot_tell(*state, "Limine 9");
}

static void a_menu_that_did_not_boot_this_machine(void **state) {
    static const char *const signs[][2] = {
        {"proc/cmdline", "ro initrd=boot\\initrd.img"},
        {"proc/cmdline", "BOOT_IMAGE=../vmlinuz ro initrd=../initrd.img"},
        {"boot/refind_linux.conf", ""},
        {"sys/firmware/efi/fw_platform_size", "64"},
    };

    put(*state, "boot/grub/grub.cfg", STALE_MENU);
    assert_boots(*state, "5.10 nosmt");
    FOREACH_ROW (sign, signs) {
        put(*state, (*sign)[0], (*sign)[1]);
        assert_cannot_tell(*state, "GRUB did not start the running boot");
        scratch_unlink(*state, (*sign)[0]);
    }
    put(*state, "proc/cmdline", "BOOT_IMAGE=/vmlinuz");
    put(*state, "etc/kernel/proxmox-boot-uuids", "1234-ABCD\n");
    assert_cannot_tell(*state, "proxmox-boot-tool");
    put(*state, "sys/firmware/efi/efivars/BootNext-" EFI_GLOBAL_GUID, "");
    assert_cannot_tell(*state, "BootNext");
}

static void put_started_program(const char *root, const char *path) {
    Text option = {0};

    put_bytes(root, "sys/firmware/efi/efivars/BootCurrent-" EFI_GLOBAL_GUID, "\6\0\0\0\x1a\0", 6);
    add_little_endian(&option, 7, 10);
    add_utf16(&option, "Linux");
    text_append(&option, "\4\1\6\0\0\0\4\4", 8); /* a partition's node, and the start of the file's */
    add_little_endian(&option, 6 + 2 * (uint32_t)strlen(path), 2);
    add_utf16(&option, path);
    put_owned(root, "sys/firmware/efi/efivars/Boot001A-" EFI_GLOBAL_GUID, option);
}

static void menus_on_the_efi_partition(void **state) {
    put(*state, "proc/cmdline", "BOOT_IMAGE=/vmlinuz");
    put(*state, "boot/grub2/grub.cfg", STALE_MENU);
    put(*state, "boot/efi/EFI/redhat/grub.cfg", "menuentry a { linux /vmlinuz-6.12 nopti; }");
    assert_cannot_tell(*state, "nothing tells which one GRUB reads");
    put(*state, "sys/firmware/acpi/pm_profile", "1");
    assert_boots(*state, "5.10 nosmt");
    put(*state, "sys/firmware/efi/fw_platform_size", "64");
    assert_boots(*state, "6.12 nopti");

    put(*state, "boot/efi/EFI/debian/grub.cfg", "search.fs_uuid aaaa root\nconfigfile $prefix/grub.cfg\n");
    assert_cannot_tell(*state, "nothing tells which one GRUB reads");
    put_started_program(*state, "\\EFI\\REDHAT\\shimx64.efi");
    assert_boots(*state, "6.12 nopti");
    put_started_program(*state, "\\EFI\\debian\\shimx64.efi");
    assert_boots(*state, "5.10 nosmt");
    put(*state, "boot/efi/EFI/debian/grub.cfg", "search.fs_uuid bbbb root\nconfigfile $prefix/grub.cfg\n");
    assert_cannot_tell(*state, "the menu of another system");
}

static void an_entry_of_another_system(void **state) {
    put(*state, "proc/cmdline", "BOOT_IMAGE=/vmlinuz root=UUID=aaaa");
    put(*state, "boot/grub/grub.cfg", "menuentry a { linux /vmlinuz-5.10 root=UUID=bbbb; }");
    assert_cannot_tell(*state, "starts another system");
    put(*state, "boot/vmlinuz-5.10", "");
    assert_boots(*state, "5.10");
}

/* A GVariant container of less than 256 bytes: its members, and then where each of them ends. */
static Text variant_array(Text *members, size_t count, size_t alignment) {
    AUTO_TEXT Text ends = {0};
    Text array = {0};

    for (size_t i = 0; i < count; i++) {
        pad_to(&array, alignment);
        text_append(&array, members[i].data, members[i].length);
        add_little_endian(&ends, (uint32_t)array.length, 1);
        text_clear(&members[i]);
    }
    text_append(&array, ends.data, ends.length);
    assert_true(array.length < 256);
    return array;
}

static Text variant_text(const char *text) {
    Text value = {0};

    text_append(&value, text, strlen(text) + 1);
    return value;
}

static Text variant_pair(const char *key, const char *type, Text value) {
    Text pair = variant_text(key);

    pad_to(&pair, 8);
    text_append(&pair, value.data, value.length);
    text_append(&pair, "", 1);
    text_add(&pair, "%s%c", type, (char)(strlen(key) + 1));
    text_clear(&value);
    return pair;
}

static Text deployment(const char *key, const char *name) {
    Text fields[] = {variant_pair("name", "s", variant_text(name)),
                     variant_pair("osname", "s", variant_text("os"))};

    return variant_pair(key, "a{sv}", variant_array(fields, ELEMENTS(fields), 8));
}

static void a_staged_deployment(void **state) {
    Text words[] = {variant_text("rw"), variant_text("retbleed=off")};
    Text fields[] = {deployment("target", "new.0"), variant_pair("kargs", "as", variant_array(words, 2, 1))};
    AUTO_TEXT Text record = variant_array(fields, ELEMENTS(fields), 8);
    CLEANUP(boot_entry_clear) BootEntry entry;

    put(*state, "boot/grub2/grub.cfg", STALE_MENU);
    put_bytes(*state, STAGED, record.data, record.length);
    assert_cannot_tell(*state, "holds no kernel");
    put(*state, MODULES "vmlinuz", "");
    put(*state, MODULES "config", "CONFIG_CMDLINE=\"nopti\"\n");
    assert_boots(*state, "6.13 nopti retbleed=off");
    find_entry(*state, &entry);
    assert_string_equal(entry.loader, "ostree");

    put(*state, STAGED "-locked", "");
    assert_cannot_tell(*state, "unlocked first");
    for (size_t length = 0; length < record.length; length++) {
        put_bytes(*state, STAGED, record.data, length);
        assert_cannot_tell(*state, "is damaged");
    }
}

static void a_staged_deployment_without_parameters_of_its_own(void **state) {
    Text fields[] = {deployment("target", "new.0"), deployment("merge-deployment", "old.0")};

    put_owned(*state, STAGED, variant_array(fields, ELEMENTS(fields), 8));
    put(*state, MODULES "vmlinuz", "");
    assert_cannot_tell(*state, "parameters were not found");
    put(*state, "ostree/deploy/os/deploy/old.0/etc/os-release", "");
    put(*state, "boot/loader/entries/1.conf",
        "linux /a\noptions nopti ostree=/ostree/deploy/os/deploy/new.0\n");
    put(*state, "boot/loader/entries/2.conf",
        "linux /a\noptions nosmt ostree=/ostree/deploy/os/deploy/old.0\n");
    assert_boots(*state, "6.13 nosmt");
}

static void the_release_of_an_image_without_one_in_its_name(void **state) {
    static const char *const folders[] = {"", "(hd0,1)/boot", "/@/boot"};
    Text image = {0};

    add_little_endian(&image, 0, 0x202);
    text_append(&image, "HdrS\0\0\0\0\0\0\0\0\0\1", 14);
    pad_to(&image, 0x300);
    text_add(&image, "6.13.1-arch1-1 (linux@host) #1");
    put_owned(*state, "boot/vmlinuz-linux", image);
    FOREACH_ROW (folder, folders) {
        AUTO_FREE char *script = string_format("menuentry a { linux %s/vmlinuz-linux; }", *folder);
        put(*state, "boot/grub/grub.cfg", script);
        assert_boots(*state, "6.13.1-arch1-1");
    }
}

static void an_entry_passes_through_json_without_its_secrets(void **state) {
    CLEANUP(boot_entry_clear) BootEntry entry, copy = {0};
    AUTO_JSON Json *json = json_new_object(), *again = json_new_object();
    Error error;

    put(*state, "boot/grub/grub.cfg", "menuentry a { linux /vmlinuz-6.12 password=secret nosmt; }");
    put(*state, "boot/config-6.12", "CONFIG_X86=y\n# CONFIG_MITIGATION_MDS is not set\n");
    find_entry(*state, &entry);
    boot_entry_to_json(&entry, json);
    assert_int_equal(boot_entry_from_json(json, &copy, &error), 0);
    boot_entry_to_json(&copy, again);
    assert_string_equal(json_compact(json), json_compact(again));
    assert_contains(json_compact(json), "MITIGATION_MDS=n");
    assert_null(strstr(json_compact(json), "secret"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(no_boot_files),
        scratch_test(files_of_two_loaders),
        scratch_test(a_menu_that_did_not_boot_this_machine),
        scratch_test(menus_on_the_efi_partition),
        scratch_test(an_entry_of_another_system),
        scratch_test(a_staged_deployment),
        scratch_test(a_staged_deployment_without_parameters_of_its_own),
        scratch_test(the_release_of_an_image_without_one_in_its_name),
        scratch_test(an_entry_passes_through_json_without_its_secrets),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
