/* The verbs agree about one machine, and about each part of a line. */
#include "unit/verbs.h"

#define V2_OFF "spectre_v2=Vulnerable; IBPB: disabled; STIBP: disabled; PBRSB-eIBRS: Not affected; BHI: "
#define V2_ON \
    "spectre_v2=Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; PBRSB-eIBRS: SW sequence; BHI: "
#define NO_SWAPGS \
    "spectre_v1=Vulnerable: __user pointer sanitization and usercopy barriers only; no swapgs barriers\n"
#define ARM "0x41 8/0xd0b/1"

static void waive(const char *desk, const char *name, const char *more) {
    AUTO_FREE char *text = string_format("%s[waiver %s]\nreason = accepted\n", more, name);

    scratch_write(desk, "etc/mitaudit.conf", text, 0644);
}

static void save_status(const char *desk, const char *name) {
    AUTO_FREE char *path = string_format("fleet/%s.json", name);

    assert_int_equal(verb(desk, "status --json"), 0);
    scratch_write(desk, path, printed(), 0644);
}

static void a_parts_waiver_covers_that_part_only(void **state) {
    static const char *const names[] = {"bhi", "CVE-2024-2201"};
    const char *desk = *state;

    FOREACH_ROW (name, names) {
        waive(desk, *name, "");
        BOOT(desk, KABY_LAKE V2_OFF "Vulnerable\n", "nospectre_v2");
        assert_int_equal(verb(desk, "check"), 2);
        BOOT(desk, KABY_LAKE V2_ON "Vulnerable\n", "spectre_bhi=off");
        assert_int_equal(verb(desk, "check"), 0);
        assert_int_equal(verb(desk, "config"), 0);
        assert_contains(printed(), "[waiver bhi]");
    }

    waive(desk, "bhi", "[policy]\nminimum = mitigated\n");
    BOOT(desk, KABY_LAKE V2_ON "Vulnerable\n");
    verb(desk, "status --json");
    assert_text(printed_finding("spectre_v2", "waived"), "true");
    BOOT(desk, KABY_LAKE V2_ON "Vulnerable - vulnerable module loaded\n");
    verb(desk, "status --json");
    assert_text(printed_finding("spectre_v2", "waived"), "false");

    waive(desk, "swapgs", "");
    BOOT(desk, KABY_LAKE NO_SWAPGS, "nospectre_v1");
    assert_int_equal(verb(desk, "check"), 0);
}

static void the_umbrella_explains_a_flaw_that_has_no_flaw_file(void **state) {
    const char *desk = *state;

    BOOT(desk, "novel=Vulnerable\nmeltdown=Vulnerable\n", "mitigations=off", .cpu = "GenuineIntel 6/15/6");
    verb(desk, "status --json");
    assert_text(printed_finding("novel", "severity"), "critical");
    assert_text(printed_finding("novel", "action"), "remove the boot parameter mitigations=off, and reboot");
    waive(desk, "mitigations=off", "");
    verb(desk, "status --json");
    assert_text(printed_finding("novel", "waived"), "true");

    BOOT(desk, KABY_LAKE "novel=Mitigation: Fence\n");
    scratch_write(desk, "root/boot/grub/grub.cfg",
                  "menuentry a {\nlinux /vmlinuz-6.12.9 mitigations=off\n}\n", 0644);
    verb(desk, "next-boot");
    assert_contains(printed(), "novel");
}

static void each_host_of_a_fleet_has_its_own_verdict(void **state) {
    const char *desk = *state;

    BOOT(desk, KABY_LAKE, .name = "idle");
    save_status(desk, "idle");
    BOOT(desk, KABY_LAKE "l1tf=Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable\n",
         .name = "kvm");
    save_status(desk, "kvm");
    verb(desk, "fleet %s/fleet --flaw l1tf --json", desk);
    assert_text(printed_at("flaw.safe"), "[\"idle\"]");
    assert_text(printed_at("flaw.partial"), "[\"kvm\"]");
}

static void a_gap_that_idle_kvm_hides_has_one_verdict(void **state) {
    const char *desk = *state;

    BOOT(desk, KABY_LAKE "l1tf=Mitigation: PTE Inversion; VMX: vulnerable\n", "l1tf=off");
    verb(desk, "daemon --once");
    BOOT(desk, KABY_LAKE, "l1tf=off");
    verb(desk, "daemon --once");
    assert_int_equal(verb(desk, "check"), 2);
    verb(desk, "status l1tf --json");
    assert_text(printed_at("verdict"), "partial");
    save_status(desk, "desk");
    assert_text(printed_at("vulnerabilities.l1tf.verdict"), "partial");
    verb(desk, "fleet %s/fleet --flaw l1tf --json", desk);
    assert_text(printed_at("flaw.partial"), "[\"desk\"]");
}

static void a_part_has_its_own_verdict(void **state) {
    static const char *const cases[][4] = {
        {V2_OFF "Not affected\n", "bhi", "not-affected", "flaw.safe"},
        {V2_OFF "Not affected\n", "pbrsb", "not-affected", "flaw.safe"},
        {V2_OFF "Not affected\n", "spectre_v2", "vulnerable", "flaw.vulnerable"},
        {V2_ON "Vulnerable\n", "bhi", "vulnerable", "flaw.vulnerable"},
        {V2_ON "Vulnerable\n", "pbrsb", "mitigated", "flaw.safe"},
        {"spectre_v2=Mitigation: Enhanced IBRS, IBPB: conditional\n", "bhi", "unknown", "flaw.unreported"},
    };
    const char *desk = *state;

    FOREACH_ROW (row, cases) {
        BOOT(desk, (*row)[0]);
        verb(desk, "status %s --json", (*row)[1]);
        assert_text(printed_at("verdict"), (*row)[2]);
        save_status(desk, "desk");
        verb(desk, "fleet %s/fleet --flaw %s --json", desk, (*row)[1]);
        assert_text(printed_at((*row)[3]), "[\"desk\"]");
    }
}

static void arm_firmware_does_not_pass_for_the_umbrella(void **state) {
    static const char *const lines[] = {
        "spec_store_bypass=Vulnerable\nspectre_v1=Mitigation: __user pointer "
        "sanitization\nspectre_v2=Mitigation: CSV2, BHB\n",
        "spec_store_bypass=Vulnerable\nspectre_v1=Mitigation: __user pointer "
        "sanitization\nspectre_v2=Vulnerable\n",
    };
    const char *desk = *state;

    FOREACH_ROW (each, lines) {
        BOOT(desk, *each, "mitigations=auto", .cpu = ARM);
        verb(desk, "status --json");
        assert_text(printed_at("parameters.0.effect"), "applied");
        BOOT(desk, *each, "mitigations=off mitigations=auto", "5.15.0", ARM);
        verb(desk, "status --json");
        assert_text(printed_at("parameters.1.effect"), "applied");
        assert_lacks(printed_at("findings"), "critical");
    }
}

static void check_names_only_what_is_not_acknowledged(void **state) {
    const char *desk = *state;

    BOOT(desk, KABY_LAKE V2_ON "BHI_DIS_S\n");
    verb(desk, "daemon --once");
    BOOT(desk, KABY_LAKE "meltdown=Vulnerable\n" V2_OFF "Vulnerable\n", .kernel = "6.12.10");
    verb(desk, "daemon --once");
    assert_int_equal(verb(desk, "ack meltdown"), 0);
    verb(desk, "status --json");
    assert_text(printed_at("alerts.0.message"),
                "Protection weakened: Spectre v2 is no longer mitigated. Cause: kernel 6.12.9 to 6.12.10.");

    assert_int_equal(verb(desk, "ack bhi"), 0);
    assert_int_equal(verb(desk, "check"), 2);
    assert_int_equal(verb(desk, "ack spectre"), 0);
    assert_int_equal(verb(desk, "check"), 1);
}

static void a_new_file_can_be_waived_however_it_is_named(void **state) {
    const char *desk = *state;

    waive(desk, "tsb", "");
    BOOT(desk, KABY_LAKE "tsb=Vulnerable\n");
    assert_int_equal(verb(desk, "check"), 0);
    BOOT(desk, KABY_LAKE);
    assert_int_equal(verb(desk, "check"), 3);
    assert_contains(printed(), "did you mean 'tsa'?");
}

static void a_missing_file_is_no_gap_on_an_unaffected_cpu(void **state) {
    const char *desk = *state;

    BOOT(desk, "gather_data_sampling=Vulnerable\n", .cpu = "GenuineIntel 6/0x8c/1", .name = "intel");
    save_status(desk, "intel");
    BOOT(desk, SWAPGS_ON "retbleed=Vulnerable\nspec_rstack_overflow=Vulnerable\nvmscape=Vulnerable\n",
         .cpu = "AuthenticAMD 23/113/0", .name = "amd");
    verb(desk, "status downfall --json");
    assert_text(printed_at("verdict"), "not-affected");
    save_status(desk, "amd");
    verb(desk, "fleet %s/fleet --flaw downfall --json", desk);
    assert_text(printed_at("flaw.safe"), "[\"amd\"]");
    verb(desk, "fleet %s/fleet --csv -", desk);
    const char *row = starts_with(strstr(printed(), "\n\"amd\""), "\n");
    assert_non_null(row);
    AUTO_FREE char *cells = string_format("%.*s", (int)strcspn(row, "\n"), row);
    assert_lacks(cells, "unreported");
}

static void a_mitigation_that_stops_is_an_entry(void **state) {
    const char *desk = *state;

    BOOT(desk, KABY_LAKE);
    verb(desk, "daemon --once");
    BOOT(desk, KABY_LAKE "meltdown=Not affected\n", .kernel = "6.12.10");
    verb(desk, "daemon --once");
    assert_contains(printed(), "Meltdown is now reported as not affected, so its mitigation has stopped");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_parts_waiver_covers_that_part_only),
        scratch_test(the_umbrella_explains_a_flaw_that_has_no_flaw_file),
        scratch_test(each_host_of_a_fleet_has_its_own_verdict),
        scratch_test(a_gap_that_idle_kvm_hides_has_one_verdict),
        scratch_test(a_part_has_its_own_verdict),
        scratch_test(arm_firmware_does_not_pass_for_the_umbrella),
        scratch_test(check_names_only_what_is_not_acknowledged),
        scratch_test(a_new_file_can_be_waived_however_it_is_named),
        scratch_test(a_missing_file_is_no_gap_on_an_unaffected_cpu),
        scratch_test(a_mitigation_that_stops_is_an_entry),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
