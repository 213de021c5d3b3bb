/* GRUB's choice. tests/loaders holds the same rules to grub-emu; those of blscfg follow Red Hat's source. */
#include "unit/boot_trees.h"

/* The shape of what grub-mkconfig writes. */
#define HEADER                                                                                        \
    "if [ -s $prefix/grubenv ]; then\n  load_env\nfi\n"                                               \
    "if [ \"${env_block}\" ] ; then\n"                                                                \
    "  set env_block=\"(${root})${env_block}\"; export env_block; load_env -f \"${env_block}\"\n"     \
    "fi\n"                                                                                            \
    "if [ \"${next_entry}\" ] ; then\n"                                                               \
    "  set default=\"${next_entry}\"; set next_entry=\n  save_env next_entry\n"                       \
    "else\n  set default=\"%s\"\nfi\n"                                                                \
    "if [ x\"${feature_menuentry_id}\" = xy ]; then id_option=\"--id\"; else id_option=\"\"; fi\n"    \
    "export id_option\n"                                                                              \
    "function savedefault { saved_entry=\"${chosen}\"; save_env -f \"${env_block}\" saved_entry; }\n" \
    "function gfxmode {\n"                                                                            \
    "  if [ \"${1}\" = \"keep\" ]; then set vt_handoff=vt.handoff=7; else set vt_handoff=; fi\n}\n"   \
    "if loadfont unicode ; then set gfxmode=auto; fi  # it's {hardware}\n"

#define MENU                                                                                    \
    "menuentry 'Linux' --class os $id_option 'simple' {\n"                                      \
    "  gfxmode $linux_gfx_mode\n  search --no-floppy --fs-uuid --set=root 5ec2e7\n"             \
    "  linux /vmlinuz-6.12 root=UUID=5ec2e7 ro $vt_handoff\n}\n"                                \
    "submenu 'Advanced' $id_option 'advanced' {\n"                                              \
    "  menuentry \"Tom's Linux\" $id_option 'fast' {\n linux /vmlinuz-6.12 ro \\\n nopti\n }\n" \
    "  menuentry 'Old' { linux /vmlinuz-6.1 ro; }\n"                                            \
    "  menuentry '0 risk' { linux /vmlinuz-5.10 ro; }\n}\n"                                     \
    "menuentry 'Windows' { chainloader /bootmgfw.efi; }\n"                                      \
    "menuentry 'Other' $id_option 'osprober-gnulinux-simple-1' { linux /vmlinuz-4.19; }\n"      \
    "if [ \"$grub_platform\" = \"efi\" ]; then menuentry 'Firmware' { fwsetup; }; fi\n"         \
    "menuentry 'Last' { linux /vmlinuz-6.13; }\n"                                               \
    "if [ -f ${config_directory}/custom.cfg ]; then source ${config_directory}/custom.cfg; fi\n"

#define TWO_ENTRIES "menuentry a { linux /vmlinuz-1 $x; }\nmenuentry b { linux /vmlinuz-2 $x; }\n"

static void put_menu(const char *root, const char *default_entry, const char *environment, const char *menu) {
    AUTO_FREE char *script = string_format(HEADER "%s", default_entry, menu);

    put(root, "boot/grub/grub.cfg", script);
    put_grub_environment(root, "boot/grub", environment);
}

/* An expected text that begins with a digit is a kernel and its parameters; any other is part of a reason. */
static void assert_outcome(const char *root, const char *expected) {
    if (expected[0] >= '0' && expected[0] <= '9')
        assert_boots(root, expected);
    else
        assert_cannot_tell(root, expected);
}

static void default_saved_and_one_time_entries(void **state) {
    static const char *const cases[][3] = {
        {"0", "", "6.12"},
        {"0", "saved_entry=1>0", "6.12"},
        {"${saved_entry}", "saved_entry=advanced>fast", "6.12 nopti"},
        {"${saved_entry}", "saved_entry=removed-long-ago", "6.12"},
        {"${saved_entry}", "", "6.12"},
        {"Advanced>Tom's Linux", "", "6.12 nopti"},
        {"0", "next_entry=1>1", "6.1"},
        {"1", "", "6.12 nopti"},
        {"1> 1", "", "6.1"},
        {"1 > 1", "", "6.1"},
        {"0x1>02", "", "5.10"},
        {"Advanced>0 risk", "", "6.12 nopti"},
        {"99", "", "6.12"},
        {"Last", "", "6.13"},
        {"Windows", "", "another program"},
        {"${saved_entry}", "saved_entry=osprober-gnulinux-simple-1", "starts another system"},
        {"5", "", "only GRUB can decide"},
        {"Firmware", "", "only GRUB can decide"},
    };

    FOREACH_ROW (row, cases) {
        put_menu(*state, (*row)[0], (*row)[1], MENU);
        assert_outcome(*state, (*row)[2]);
    }
    put(*state, "boot/grub/custom.cfg", "set default=1>0\n");
    assert_boots(*state, "6.12 nopti");
}

static void scripts(void **state) {
    static const char *const cases[][2] = {
        {"x=nopti; submenu s { " TWO_ENTRIES " }", "1"},
        {"x=nopti; export x; submenu s { " TWO_ENTRIES " }", "1 nopti"},
        {"export x; unset x; x=nopti; submenu s { " TWO_ENTRIES " }", "1"},
        {"x=; default=0>0; submenu s { set default=1; " TWO_ENTRIES " }", "2"},
        {"x=; function f { if true; then return; fi; default=1; }; f; " TWO_ENTRIES, "1"},
        {"x=; function f { return 1; }; if f; then x=nosmt; else x=nopti; fi; " TWO_ENTRIES, "1 nopti"},
        {"x=; if [ -n a -a -z a -o ! -f /none ]; then x=nopti; fi; " TWO_ENTRIES, "1 nopti"},
        {"x=; if [ -n $x ]; then x='nopti ro'; fi; if [ -z $x ]; then x=; fi; " TWO_ENTRIES, "1 nopti"},
        {"linux /vmlinuz-3 nosmt; boot; " TWO_ENTRIES, "3 nosmt"},
        {"probe --set=id $root; menuentry a { linux /vmlinuz-1 root=$id; }", "1"},
        {"if keystatus; then x=quiet; fi; " TWO_ENTRIES, "1"},
        {"if keystatus; then x=nopti; fi; " TWO_ENTRIES, "$x"},
        {"if keystatus; then x='a nopti'; fi; menuentry a { linux /a root=$x; }", "$x"},
        {"if keystatus; then x=pti; fi; menuentry a { linux /a no$x; }", "$x"},
        {"x=nopti; if keystatus; then export x; fi; submenu s { " TWO_ENTRIES " }", "$x"},
        {"x=; regexp --set=1:x '(.*)' a; " TWO_ENTRIES, "$x"},
        {"for x in a nopti; do true; done; " TWO_ENTRIES, "$x"},
        {"if keystatus; then m=off; else m=auto; fi\nmenuentry a { linux /a mitigations=$m; }", "$m"},
        {"menuentry a { linux /a $kernelopts; }", "$kernelopts"},
        {"if cpuid -l; then set default=1; fi\n" TWO_ENTRIES, "default entry depends"},
        {"function f { if keystatus; then return; fi; default=1; }; f; " TWO_ENTRIES,
         "default entry depends"},
        {"menuentry a { if keystatus; then linux /a nopti; else linux /a; fi; }", "picks its kernel line"},
        {"eval 'set default=1'; " TWO_ENTRIES, "uses eval"},
        {"menuentry a { function f { true; }; linux /a; }", "defined inside"},
        {"menuentry a { linux /a 'nopti }", "quote is never closed"},
        {"menuentry a { linux /a", "never closed"},
        {"menuentry a { halt; }", "starts no Linux kernel"},
        {"menuentry a { configfile $prefix/grub.cfg; }", "limit of"},
        {"", "no entries"},
    };

    FOREACH_ROW (row, cases) {
        put(*state, "boot/grub/grub.cfg", (*row)[0]);
        assert_outcome(*state, (*row)[1]);
    }
}

static void configfile_starts_a_new_menu(void **state) {
    static const char *const cases[][2] = {
        {"x=nopti; default=1; menuentry old { linux /vmlinuz-9; }; configfile $prefix/menu; default=1", "1"},
        {"x=nopti; export x; menuentry old { configfile $prefix/menu; }", "1 nopti"},
        {"x=; configfile $prefix/settings; " TWO_ENTRIES, "1"},
        {"x=; source $prefix/settings; " TWO_ENTRIES, "2 nosmt"},
        {"if keystatus; then configfile $prefix/menu; fi; " TWO_ENTRIES, "which menu is shown"},
    };

    put(*state, "boot/grub/menu", TWO_ENTRIES);
    put(*state, "boot/grub/settings", "default=1; x=nosmt");
    FOREACH_ROW (row, cases) {
        put(*state, "boot/grub/grub.cfg", (*row)[0]);
        assert_outcome(*state, (*row)[1]);
    }
}

static void grubenv_counts_only_if_it_is_loaded(void **state) {
    put_grub_environment(*state, "boot/grub", "saved_entry=1\nx=nopti");
    put(*state, "boot/grub/grub.cfg", "default=$saved_entry\n" TWO_ENTRIES);
    assert_boots(*state, "1");
    put(*state, "boot/grub/grub.cfg", "load_env x; default=$saved_entry\n" TWO_ENTRIES);
    assert_boots(*state, "1 nopti");
    put(*state, "boot/grub/grub.cfg", "load_env; default=$saved_entry\n" TWO_ENTRIES);
    assert_boots(*state, "2 nopti");
    put(*state, "boot/grub/grubenv", "saved_entry=1\nx=nopti\n");
    assert_boots(*state, "1");
}

static void variables_in_a_disk_block(void **state) {
    CLEANUP(boot_entry_clear) BootEntry entry;

    put_menu(*state, "${saved_entry}", "env_block=512+1\nsaved_entry=advanced>fast", MENU);
    assert_boots(*state, "6.12 nopti");
    find_entry(*state, &entry);
    assert_contains(entry.caveat, "one-time choices");

    put_menu(*state, "${saved_entry}", "env_block=512+1", "menuentry a { savedefault; linux /vmlinuz-1; }");
    assert_cannot_tell(*state, "remembers the last entry");
}

static void blscfg_orders_and_names_entries(void **state) {
    put(*state, "boot/loader/entries/0a-6.9.1-1.conf", "linux /vmlinuz-6.9\noptions $kernelopts nosmt\n");
    put(*state, "boot/loader/entries/0a-6.10.1-1.conf",
        "linux /vmlinuz-6.10\noptions $kernelopts $tuned_params\n");
    put(*state, "boot/loader/entries/0a-0-rescue.conf", "linux /vmlinuz-0\noptions ro\n");
    put_menu(*state, "${saved_entry}", "kernelopts=ro", "blscfg");
    assert_boots(*state, "6.10");
    /* A machine id may begin with a digit. */
    put_menu(*state, "${saved_entry}", "saved_entry=0a-6.9.1-1\nkernelopts=ro mitigations=off", "blscfg");
    assert_boots(*state, "6.9 mitigations=off nosmt");
}

static void blscfg_reads_entries_in_its_own_way(void **state) {
    static const char *const cases[][2] = {
        {"linux /vmlinuz-1\noptions nopti\noptions nosmt\n", "1 nopti"},
        {"linux /vmlinuz-1\n\noptions nopti\n", "1 mds=off"},
        {"linux /vmlinuz-1\n# a comment\noptions nopti\n", "1 nopti"},
        {"linux /vmlinuz-1\noptions $kernelopts\n", "1 mds=off"},
        {"\nlinux /vmlinuz-1\n", "no entries"},
    };

    put(*state, "boot/grub2/grub.cfg", "set default_kernelopts='ro mds=off'; blscfg");
    FOREACH_ROW (row, cases) {
        put(*state, "boot/loader/entries/a.conf", (*row)[0]);
        assert_outcome(*state, (*row)[1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(default_saved_and_one_time_entries),  scratch_test(scripts),
        scratch_test(configfile_starts_a_new_menu),        scratch_test(grubenv_counts_only_if_it_is_loaded),
        scratch_test(variables_in_a_disk_block),           scratch_test(blscfg_orders_and_names_entries),
        scratch_test(blscfg_reads_entries_in_its_own_way),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
