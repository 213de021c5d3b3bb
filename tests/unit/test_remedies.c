/* Advice must work on the machine that gets it. The expected remedies are model-labelled. */
#include "unit/verbs.h"

#define NO_IBPB                                                \
    "spectre_v2=Mitigation: Retpolines; STIBP: disabled; RSB " \
    "filling\nretbleed=Vulnerable\nvmscape=Vulnerable\n"
#define MDS_UNFIXED "mds=Vulnerable: Clear CPU buffers attempted, no microcode; SMT vulnerable\n"
#define BHI_OPEN "spectre_v2=Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; BHI: Vulnerable\n"
#define PI_4 "spec_store_bypass=Vulnerable\nspectre_v2=Vulnerable\n", .cpu = "0x41 8/0xd08/0"
#define SSB "spec_store_bypass"
#define SSB_OPEN KABY_LAKE SSB "=Vulnerable\n"
#define SSB_OFF "spec_store_bypass_disable=off"
#define ITS "indirect_target_selection"

static void assert_advice(const char *desk, const char *flaw, const char *remedy, const char *action) {
    verb(desk, "status --json");
    assert_text(printed_finding(flaw, "remedy"), remedy);
    assert_contains(printed_finding(flaw, "action"), action);
}

static void the_cpu_and_the_other_lines_decide(void **state) {
    static const struct {
        const char *flaw;
        const char *remedy;
        const char *action;
        bool is_unfixable;
        Machine machine;
    } cases[] = {
        {"retbleed", "microcode", "microcode package", false, {KABY_LAKE NO_IBPB}},
        {"vmscape", "microcode", "microcode package", false, {KABY_LAKE NO_IBPB}},
        {"retbleed", "none", "retbleed=stuff", true, {KABY_LAKE NO_IBPB, .flags = "hypervisor"}},
        {"mds", "none", "only its host", true, {MDS_UNFIXED, .flags = "hypervisor"}},
        {"mds", "none", "no update is known", true, {MDS_UNFIXED, .cpu = "GenuineIntel 6/0x2c/2"}},
        {"mds", "microcode", "microcode package", false, {MDS_UNFIXED, .cpu = "GenuineIntel 6/0x3a/9"}},
        {"srbds",
         "none",
         "no update is known",
         true,
         {"srbds=Vulnerable: No microcode\n", .cpu = "GenuineIntel 6/0x3a/9"}},
        {"srbds",
         "microcode",
         "package",
         false,
         {"srbds=Vulnerable: No microcode\n", .cpu = "GenuineIntel 6/0x3c/3"}},
        {"reg_file_data_sampling",
         "none",
         "no update is known",
         true,
         {"reg_file_data_sampling=Vulnerable: No microcode\n", .cpu = "GenuineIntel 6/0x5c/9"}},
        {"spectre_v2", "firmware", "firmware", true, {PI_4}},
        {"spec_store_bypass", "firmware", "firmware", true, {PI_4}},
        {"l1tf", "parameter", "mem=", false, {KABY_LAKE "l1tf=Vulnerable\n"}},
        {"novel", "none", "look for the cause", false, {KABY_LAKE "novel=Vulnerable\n", .kernel = "7.3.8"}},
        {"spectre_v2",
         "parameter",
         "spectre_bhi=on",
         false,
         {BHI_OPEN, .cpu = "GenuineIntel 6/0xaa/4", .kernel = "7.1.5"}},
    };

    scratch_write(*state, "etc/mitaudit.conf", "[policy]\naccept_unfixable = yes\nminimum = mitigated\n",
                  0644);
    FOREACH_ROW (row, cases) {
        boot_machine(*state, &row->machine);
        assert_advice(*state, row->flaw, row->remedy, row->action);
        assert_text(printed_finding(row->flaw, "waived"), row->is_unfixable ? "true" : "false");
    }
}

static void a_gap_that_the_policy_lets_pass_is_explained_with_its_remedy(void **state) {
    const char *desk = *state;

    BOOT(desk, "spectre_v2=Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; BHI: Vulnerable\n",
         .cpu = "GenuineIntel 6/0xaa/4", .microcode = "0x28");
    scratch_write(desk, "root/boot/config-6.12.9",
                  "CONFIG_CPU_MITIGATIONS=y\n# CONFIG_MITIGATION_SPECTRE_BHI is not set\n", 0644);
    assert_int_equal(verb(desk, "status bhi --json"), 0);
    assert_null(printed_at("problem"));
    assert_contains(printed_at("fix"), "add the boot parameter spectre_bhi=on");
}

static void a_parameter_is_not_blamed_for_a_control_that_the_cpu_lacks(void **state) {
    static const struct {
        const char *flaw;
        const char *remedy;
        Machine machine;
    } cases[] = {
        {SSB, "microcode", {SSB_OPEN, SSB_OFF, .flags = "ibrs ibpb stibp"}},
        {SSB, "none", {SSB_OPEN, SSB_OFF, .flags = "ibrs ibpb stibp hypervisor"}},
        {SSB, "microcode", {SSB_OPEN, "nospec_store_bypass_disable", .flags = "ibrs ibpb stibp"}},
        {"retbleed", "microcode", {KABY_LAKE NO_IBPB, "retbleed=off", .flags = "avx"}},
        {"vmscape", "microcode", {KABY_LAKE NO_IBPB, "vmscape=off", .flags = "avx"}},
        {SSB, "parameter", {SSB_OPEN, SSB_OFF, .flags = "ibrs ibpb stibp ssbd"}},
    };

    FOREACH_ROW (row, cases) {
        const bool is_to_blame = streq(row->remedy, "parameter");
        boot_machine(*state, &row->machine);
        verb(*state, "status --json");
        assert_text(printed_finding(row->flaw, "remedy"), row->remedy);
        assert_text(printed_finding(row->flaw, "kind"), is_to_blame ? "parameter" : "microcode");
        assert_contains(printed_finding(row->flaw, "problem"), row->machine.cmdline);
        assert_text(printed_at("parameters.0.effect"), is_to_blame ? "applied" : "redundant");
    }
}

static void advice_names_all_that_a_removal_would_leave(void **state) {
    BOOT(*state, "meltdown=Vulnerable\n", "nopti mitigations=off");
    assert_advice(*state, "meltdown", "parameter", "remove the boot parameters mitigations=off nopti");

    BOOT(*state, "mds=Vulnerable; SMT vulnerable\n", "mds=off", .flags = "ibpb");
    assert_advice(*state, "mds", "parameter",
                  "mds=off, and reboot; the microcode for it seems to be missing too");
    BOOT(*state, "mds=Vulnerable; SMT vulnerable\n", "mds=off dis_ucode_ldr", .flags = "ibpb");
    assert_advice(*state, "mds", "parameter", "remove the boot parameters mds=off dis_ucode_ldr");

    BOOT(*state, "meltdown=Vulnerable\nmds=Vulnerable; SMT vulnerable\n", "nopti mds=off",
         .flags = "ibpb md_clear");
    assert_advice(*state, "mds", "parameter", "remove");
    assert_text(printed_finding("mds", "action"), "remove the boot parameter mds=off, and reboot");
    scratch_write(*state, "root/boot/config-6.12.9",
                  "CONFIG_CPU_MITIGATIONS=y\n# CONFIG_MITIGATION_PAGE_TABLE_ISOLATION is not set\n"
                  "# CONFIG_MITIGATION_MDS is not set\n",
                  0644);
    assert_advice(*state, "meltdown", "kernel", "PAGE_TABLE_ISOLATION, and remove the boot parameter nopti");
    assert_advice(*state, "mds", "parameter", "replace the boot parameter mds=off with mds=full");
}

static void xens_first_domain_is_no_guest(void **state) {
    scratch_write(*state, "etc/mitaudit.conf", "[policy]\naccept_unfixable = yes\n", 0644);
    BOOT(*state, MDS_UNFIXED, .flags = "hypervisor");
    scratch_write(*state, "root/proc/xen/capabilities", "control_d\n", 0644);
    assert_advice(*state, "mds", "microcode", "ucode=scan");
    assert_int_equal(verb(*state, "check"), 1);
}

static void a_kernel_without_kvm_runs_no_guest(void **state) {
    BOOT(*state, KABY_LAKE "itlb_multihit=Processor vulnerable\n");
    assert_int_equal(verb(*state, "check"), 0);
    verb(*state, "status multihit --json");
    assert_text(printed_at("verdict"), "vulnerable");
    assert_contains(printed_at("meaning"), "built without KVM");
}

static void the_running_configuration_names_the_option(void **state) {
    BOOT(*state, KABY_LAKE "gather_data_sampling=Vulnerable\n" ITS "=Vulnerable\n");
    scratch_write(
        *state, "root/boot/config-6.12.9",
        "CONFIG_CPU_MITIGATIONS=y\n# CONFIG_MITIGATION_GDS is not set\n# CONFIG_MITIGATION_ITS is not set\n",
        0644);
    assert_advice(*state, "gather_data_sampling", "parameter",
                  "add the boot parameter gather_data_sampling=force");
    assert_text(printed_finding("gather_data_sampling", "problem"),
                "open, since the kernel is built without CONFIG_MITIGATION_GDS");
    assert_advice(*state, ITS, "kernel", "built with CONFIG_MITIGATION_ITS");
}

static void what_is_installed_needs_only_a_reboot(void **state) {
    const char *desk = *state;

    BOOT(desk, KABY_LAKE "gather_data_sampling=\n", .kernel = "6.1.20");
    assert_advice(desk, "gather_data_sampling", "kernel", "install a newer kernel");
    assert_text(printed_finding("gather_data_sampling", "action"), "install a newer kernel");
    scratch_write(desk, "root/boot/grub/grub.cfg", "menuentry a {\nlinux /vmlinuz-6.12.9\n}\n", 0644);
    assert_advice(desk, "gather_data_sampling", "reboot", "reboot into Linux 6.12.9");

    BOOT(desk, KABY_LAKE "meltdown=Vulnerable\n", "nopti");
    assert_advice(desk, "meltdown", "reboot", "parameters already protect");
    assert_text(printed_finding("meltdown", "severity"), "critical");
}

static void an_open_part_says_whose_verdict_it_gives(void **state) {
    BOOT(*state, BHI_OPEN, .cpu = "GenuineIntel 6/0xaa/4", .kernel = "7.1.5");
    verb(*state, "status bhi --json");
    assert_text(printed_at("verdict"), "vulnerable");
    assert_contains(printed_at("meaning"), "The verdict is that of BHI");
    assert_contains(printed_at("fix"), "spectre_bhi=on");
    verb(*state, "status spectre_v2 --json");
    assert_lacks(printed_at("meaning"), "The verdict is that of");
}

static void a_parameter_that_is_gone_need_not_be_removed(void **state) {
    const char *desk = *state;

    BOOT(desk, KABY_LAKE MDS_UNFIXED, "dis_ucode_ldr");
    scratch_write(desk, "root/boot/grub/grub.cfg", "menuentry a {\nlinux /vmlinuz-6.12.9 dis_ucode_ldr\n}\n",
                  0644);
    assert_advice(desk, "mds", "parameter", "remove the boot parameter dis_ucode_ldr");
    scratch_write(desk, "root/boot/grub/grub.cfg", "menuentry a {\nlinux /vmlinuz-6.12.9\n}\n", 0644);
    assert_advice(desk, "mds", "reboot", "no longer has that parameter");
}

static void a_kernel_can_stand_in_for_microcode(void **state) {
    const char *desk = *state;

    BOOT(desk, SWAPGS_ON, .cpu = "AuthenticAMD 0x1a/0x44/0", .microcode = "0xb404032");
    assert_advice(desk, "rdseed", "microcode", "a newer kernel also closes it: 6.12.58");
    scratch_write(desk, "root/boot/grub/grub.cfg", "menuentry a {\nlinux /vmlinuz-6.12.57\n}\n", 0644);
    assert_advice(desk, "rdseed", "microcode", "6.12.58");
    scratch_write(desk, "root/boot/grub/grub.cfg", "menuentry a {\nlinux /vmlinuz-6.12.58\n}\n", 0644);
    assert_advice(desk, "rdseed", "reboot", "reboot into Linux 6.12.58");
}

static void the_past_names_the_last_good_kernel(void **state) {
    const char *desk = *state;

    BOOT(desk, KABY_LAKE "novel=Mitigation: Fence\n");
    verb(desk, "daemon --once");
    BOOT(desk, KABY_LAKE "novel=Vulnerable\n", .kernel = "6.12.10");
    verb(desk, "daemon --once");
    BOOT(desk, KABY_LAKE "novel=Vulnerable\n", .kernel = "6.12.11");
    verb(desk, "daemon --once");
    assert_advice(desk, "novel", "kernel", "go back to Linux 6.12.9");
    scratch_write(desk, "root/boot/vmlinuz-6.12.9", "image", 0644);
    verb(desk, "daemon --once");
    assert_advice(desk, "novel", "reboot", "boot Linux 6.12.9, which is still installed");
}

static void silence_is_not_blamed_on_the_kernels_age_without_reason(void **state) {
    BOOT(*state, "\n");
    assert_int_equal(verb(*state, "check"), 3);
    assert_lacks(printed(), "too old");

    BOOT(*state, SWAPGS_ON "vmscape=Mitigation: IBPB before exit to userspace\n",
         .cpu = "GenuineIntel 6/0x3a/9", .flags = "avx");
    assert_int_equal(verb(*state, "check"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_cpu_and_the_other_lines_decide),
        scratch_test(a_gap_that_the_policy_lets_pass_is_explained_with_its_remedy),
        scratch_test(a_parameter_is_not_blamed_for_a_control_that_the_cpu_lacks),
        scratch_test(advice_names_all_that_a_removal_would_leave),
        scratch_test(xens_first_domain_is_no_guest),
        scratch_test(a_kernel_without_kvm_runs_no_guest),
        scratch_test(the_running_configuration_names_the_option),
        scratch_test(what_is_installed_needs_only_a_reboot),
        scratch_test(an_open_part_says_whose_verdict_it_gives),
        scratch_test(a_parameter_that_is_gone_need_not_be_removed),
        scratch_test(a_kernel_can_stand_in_for_microcode),
        scratch_test(the_past_names_the_last_good_kernel),
        scratch_test(silence_is_not_blamed_on_the_kernels_age_without_reason),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
