/* systemd-boot's choice. tests/loaders holds the same rules to the loader itself. */
#include "boot/bls.h"
#include "unit/boot_trees.h"

static void put_entry(const char *root, const char *name, const char *lines) {
    AUTO_FREE char *path = string_format("efi/loader/entries/%s.conf", name),
                   *text = string_format("title %s\nlinux /vmlinuz-6.12\noptions ro\n%s\n", name, lines);

    put(root, path, text);
    put(root, "efi/vmlinuz-6.12", "");
}

static void put_image(const char *root, const char *path, const char *release, const char *cmdline) {
    put_owned(
        root, path,
        pe_image((Section[]){
            {".osrel", "ID=os\nPRETTY_NAME=\"OS\"\n"}, {".uname", release}, {".cmdline", cmdline}, {0}}));
}

static void assert_ascending(int (*compare)(const char *, const char *), const char *const *names,
                             size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            if ((compare(names[i], names[j]) < 0) != (i < j) || (compare(names[i], names[j]) > 0) != (i > j))
                fail_msg("%s and %s are in the wrong order", names[i], names[j]);
}

static void the_two_orders(void **state) {
    static const char *const systemd[] = {"6.9",    "6.10~rc1", "6.10",   "6.10-a", "6.10-2",
                                          "6.10^1", "6.10.a",   "6.10.1", "6.10a",  "7"};
    static const char *const packages[] = {"a-0-rescue", "a-6.9-300",  "a-6.10~rc1-9", "a-6.10-2",
                                           "a-6.10-10",  "a-6.10+x-1", "a-6.10.1-1",   "b-1-1"};

    (void)state;
    assert_ascending(systemd_version_compare, systemd, ELEMENTS(systemd));
    assert_ascending(package_name_compare, packages, ELEMENTS(packages));
    assert_int_equal(systemd_version_compare("6.010", "6.10"), 0);
}

static void a_fallback_comes_after_its_entry(void **state) {
    put_image(*state, "efi/EFI/Linux/arch-linux.efi", "6.13", "nosmt");
    put_image(*state, "efi/EFI/Linux/arch-linux-fallback.efi", "6.13", "ro");
    assert_boots(*state, "6.13 nosmt");
    put_entry(*state, "arch", "sort-key arch\noptions mitigations=off");
    put_entry(*state, "arch-fallback", "sort-key arch");
    assert_boots(*state, "6.12 mitigations=off");
}

static void the_order_of_requests(void **state) {
    static const char *const variables[][3] = {
        {"LoaderEntryLastBooted", "a.conf", "6.12 tsx=on"},
        {"LoaderEntryDefault", "linux-11*", "6.12 nosmt"},
        {"LoaderEntryPreferred", "LINUX-10.conf", "6.12 nopti"},
        {"LoaderEntryPreferred", "linux-11*", "6.12 nosmt"},
        {"LoaderEntryOneShot", "linux-9.conf", "6.12 mds=off"},
    };

    put_entry(*state, "linux-9", "options mds=off");
    put_entry(*state, "linux-10", "options nopti");
    put_entry(*state, "linux-11+0-3", "options nosmt");
    put_entry(*state, "a", "options tsx=on");
    assert_boots(*state, "6.12 nopti");
    put(*state, "efi/loader/loader.conf", "timeout 3\ndefault *-9.conf\n");
    assert_boots(*state, "6.12 mds=off");
    put(*state, "efi/loader/loader.conf", "default @saved\n");
    assert_cannot_tell(*state, "@saved");
    FOREACH_ROW (row, variables) {
        put_loader_variable(*state, (*row)[0], (*row)[1]);
        assert_boots(*state, (*row)[2]);
    }
    put_loader_variable(*state, "LoaderEntryOneShot", "auto-windows");
    assert_cannot_tell(*state, "not this system");
}

static void preferred_needs_tries_and_a_loader_that_knows_it(void **state) {
    put_entry(*state, "old", "options nopti");
    put_entry(*state, "new+2", "options nosmt");
    put_entry(*state, "bad+0-3", "options mds=off");
    put_loader_variable(*state, "LoaderInfo", "systemd-boot 260.1");
    put(*state, "efi/loader/loader.conf", "preferred bad.conf\ndefault old.conf\n");
    assert_boots(*state, "6.12 nopti");
    put(*state, "efi/loader/loader.conf", "preferred new.conf\ndefault old.conf\n");
    assert_boots(*state, "6.12 nosmt");
    put_owned(*state, "efi/EFI/systemd/systemd-bootx64.efi",
              pe_image((Section[]){{".sdmagic", "#### LoaderInfo: systemd-boot 252.39 ####"}, {0}}));
    assert_boots(*state, "6.12 nopti");
}

static void a_default_without_its_suffix(void **state) {
    put_entry(*state, "arch", "options nopti");
    put(*state, "efi/loader/loader.conf", "default arch\n");
    assert_boots(*state, "6.12 nopti");
    put_entry(*state, "zen", "options nosmt");
    assert_cannot_tell(*state, "zen.conf and others arch.conf");
    put_loader_variable(*state, "LoaderEntrySelected", "zen.conf");
    assert_boots(*state, "6.12 nosmt");
    put_loader_variable(*state, "LoaderEntrySelected", "arch.conf");
    assert_boots(*state, "6.12 nopti");
}

static void entries_that_cannot_start_are_skipped(void **state) {
    put(*state, "proc/cpuinfo", "processor: 0\nvendor_id: GenuineIntel\ncpu family: 6\nflags: fpu\n");
    put(*state, "efi/loader/loader.conf", "default z*\n");
    put_entry(*state, "a", "architecture X64\noptions nopti");
    put_entry(*state, "z-removed", "linux /vmlinuz-6.13");
    put_entry(*state, "z-foreign", "architecture aa64");
    put_entry(*state, "auto-mine", "");
    put_owned(*state, "efi/EFI/Linux/z.efi", pe_image((Section[]){{".cmdline", "nosmt"}, {0}}));
    put(*state, "efi/EFI/Linux/zz.efi", "no program");
    assert_boots(*state, "6.12 nopti");
}

static void files_as_editors_save_them(void **state) {
    put_entry(*state, "a", "options nopti");
    put_entry(*state, "b", "options nosmt");
    put(*state, "efi/loader/loader.conf", "\xef\xbb\xbftimeout 3\rdefault a.conf\r");
    assert_boots(*state, "6.12 nopti");
    put(*state, "efi/loader/loader.conf",
        "\xef\xbb\xbf"
        "default a.conf\n");
    assert_cannot_tell(*state, "byte-order mark");
    put_bytes(*state, "efi/loader/loader.conf", "\xff\xfe#\0", 4);
    assert_cannot_tell(*state, "UTF-16");
}

static void unified_images(void **state) {
    put_image(*state, "boot/efi/EFI/Linux/os-6.9.efi", "6.9", "ro");
    put_image(*state, "boot/efi/EFI/Linux/os-6.10.efi", "6.10", "ro nopti");
    assert_boots(*state, "6.10 nopti");
    put_owned(*state, "boot/efi/EFI/Linux/os-6.10.efi.extra.d/a.addon.efi",
              pe_image((Section[]){{".cmdline", "mds=off"}, {0}}));
    assert_boots(*state, "6.10 nopti mds=off");

    Text torn = pe_image((Section[]){{".osrel", "ID=os"}, {".cmdline", "ro nopti"}, {0}});
    torn.length -= 510;
    put_owned(*state, "boot/efi/EFI/Linux/os-6.10.efi", torn);
    assert_cannot_tell(*state, "damaged");
}

static void secure_boot_decides_whose_options_count(void **state) {
    put_image(*state, "boot/os.efi", "6.12", "nosmt");
    put(*state, "boot/loader/entries/os.conf", "efi /os.efi\noptions nopti\n");
    assert_cannot_tell(*state, "Secure Boot");
    put_bytes(*state, "sys/firmware/efi/efivars/SecureBoot-" EFI_GLOBAL_GUID, "\6\0\0\0\0", 5);
    assert_boots(*state, "6.12 nopti");
    put_bytes(*state, "sys/firmware/efi/efivars/SecureBoot-" EFI_GLOBAL_GUID, "\6\0\0\0\1", 5);
    assert_boots(*state, "6.12 nosmt");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_two_orders),
        scratch_test(a_fallback_comes_after_its_entry),
        scratch_test(the_order_of_requests),
        scratch_test(preferred_needs_tries_and_a_loader_that_knows_it),
        scratch_test(a_default_without_its_suffix),
        scratch_test(entries_that_cannot_start_are_skipped),
        scratch_test(files_as_editors_save_them),
        scratch_test(unified_images),
        scratch_test(secure_boot_decides_whose_options_count),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
