/* The cost as the verbs and the service give it: observed, ahead, and on either side of a change. */
#include <math.h>

#include "unit/verbs.h"

#define EIBRS_ONLY "spectre_v2=Mitigation: Enhanced / Automatic IBRS\n"

static double number_at(const char *path) {
    return strtod(or_else(printed_at(path), "nan"), NULL);
}

static void use_machine(const char *folder, int user_s, int system_s) {
    AUTO_FREE char *stat =
        string_format("cpu  %d00 0 %d00 999999 0 0 0 0 0 0\nctxt 1000\n", user_s, system_s);

    scratch_write(folder, "root/proc/stat", stat, 0644);
}

static void two_samples_give_the_observed_cost_everywhere_but_name_no_unit(void **state) {
    BOOT(*state, KABY_LAKE);
    scratch_write(*state, "root/sys/fs/cgroup/system.slice/secret.service/cpu.stat",
                  "user_usec 1000000\nsystem_usec 9000000\n", 0644);
    use_machine(*state, 100, 50);
    verb(*state, "daemon --once");
    verb(*state, "cost --json");
    assert_null(printed_at("observed"));
    assert_text(printed_at("units.0.name"), "secret.service");

    use_machine(*state, 3100, 1050);
    verb(*state, "daemon --once --json");
    assert_contains(printed(),
                    "\"MESSAGE\":\"In the last minute mitigations took about 7 minutes of CPU time");
    assert_lacks(printed(), "secret");
    verb(*state, "status --json");
    assert_true(number_at("cost.observed.busy_s") == 4000 && number_at("cost.observed.system_s") == 1000);
    assert_true(fabs(number_at("cost.observed.share") - number_at("cost.observed.lost_s") / 4000) < 1e-4);
    assert_lacks(printed(), "secret");

    /* Without a further sample, a verb catches up by itself. */
    use_machine(*state, 4100, 1050);
    verb(*state, "status --prometheus");
    assert_contains(printed(), "mitaudit_cost_observed_busy_seconds 5000\n");
    verb(*state, "cost --all");
    assert_contains(printed(), "This machine's own use since");
    assert_contains(printed(), "secret.service");

    verb(*state, "cost --json --with mitigations=off");
    assert_true(number_at("observed.lost_s") == 0 && number_at("observed.busy_s") < 4600);
    assert_contains(printed_at("message"), "would have taken");
}

static void a_host_of_guests_is_told_why_its_figure_is_a_lower_bound(void **state) {
    BOOT(*state, KABY_LAKE);
    use_machine(*state, 100, 50);
    verb(*state, "daemon --once");
    scratch_write(*state, "root/proc/stat", "cpu  900000 0 100000 999999 0 0 0 0 800000 0\n", 0644);
    verb(*state, "daemon --once");
    assert_contains(printed(), "That leaves out exits from guests");
    verb(*state, "cost --json --with nopti");
    assert_text(printed_at("observed.open_ended"), "true");
    verb(*state, "cost --json --with mitigations=off");
    assert_text(printed_at("observed.open_ended"), "false");
}

static void a_cheaper_technique_is_offered_with_its_caveat(void **state) {
    BOOT(*state, KABY_LAKE);
    assert_int_equal(verb(*state, "cost --json"), 0);
    const double now = number_at("workloads.desktop.slowdown"), offered = number_at("alternative.slowdown");
    assert_text(printed_at("alternative.parameters"), "retbleed=stuff");
    assert_contains(printed_at("alternative.caveat"), "speculate around it");

    assert_int_equal(verb(*state, "cost --json --with retbleed=stuff"), 0);
    assert_text(printed_at("changes.0.kind"), "method");
    assert_true(number_at("workloads.desktop.slowdown") == offered && offered < now - 0.02);
    assert_true(number_at("cost.before") == now && number_at("cost.after") == offered);
    verb(*state, "cost --with retbleed=stuff");
    assert_contains(printed(), "would change the method for Retbleed and Spectre v2.");

    /* Not where it would do nothing, nor on a kernel that lacks it. */
    BOOT(*state, EIBRS_ONLY "retbleed=Mitigation: Enhanced IBRS\n", .cpu = "GenuineIntel 6/165/5");
    verb(*state, "cost --json");
    assert_null(printed_at("alternative"));
    BOOT(*state, KABY_LAKE, .kernel = "6.1.0-50-amd64");
    verb(*state, "cost --json");
    assert_null(printed_at("alternative"));
}

static void a_question_that_cannot_be_answered_says_why(void **state) {
    BOOT(*state, KABY_LAKE);
    assert_int_equal(verb(*state, "cost --with quiet"), 2);
    assert_contains(printed(), "holds no mitigation parameter");
    assert_int_equal(verb(*state, "cost --with nopti -- true"), 2);
    verb(*state, "cost --json --with retbleed=stuf");
    assert_text(printed_at("certain"), "false");
    assert_contains(printed_at("message"), "cannot be told");
}

static void what_the_figure_cannot_show_is_said_beside_it(void **state) {
    BOOT(*state, KABY_LAKE);
    verb(*state, "cost --json --with spec_store_bypass_disable=on");
    assert_contains(printed_at("message"), "would rise from 12% (5-20%) by an unknown amount");
    verb(*state, "cost --json --with nosmt");
    assert_contains(printed_at("message"),
                    "SMT switched off by hand is not counted in that. It would slow them by a further 5%");
    verb(*state, "cost --json --with gather_data_sampling=off");
    assert_contains(printed_at("message"), "would no longer pay for the Downfall microcode.");
    assert_int_equal(verb(*state, "cost --with nopti --with nosmt"), 2);

    BOOT(*state, KABY_LAKE "spec_store_bypass=Mitigation: Speculative Store Bypass disabled\n",
         "spec_store_bypass_disable=on");
    verb(*state, "cost --json --with spec_store_bypass_disable=prctl");
    assert_contains(printed_at("message"), "would fall by an unknown amount to 12% (5-20%)");

    BOOT(*state, "spec_store_bypass=Mitigation: Speculative Store Bypass disabled via prctl\n",
         .cpu = "0x41 8/3340/1");
    verb(*state, "cost --json --with mitigations=off");
    assert_contains(printed_at("message"), "would be 0%; what it is now is unknown");
}

static void cost_with_site_file(const char *folder, const char *name, const char *mechanisms, int on_cycles) {
    AUTO_FREE char *text = string_format("[baseline]\nname = %s\ncpu = GenuineIntel 6/158/9\n"
                                         "[run on]\nsource = us\nmechanisms = %s\nprobe.syscall = %d\n"
                                         "[run off]\nsource = us\nmechanisms = none\nprobe.syscall = 200\n",
                                         name, mechanisms, on_cycles);

    scratch_write(folder, "etc/baselines/site.conf", text, 0644);
    assert_int_equal(verb(folder, "cost --all"), 0);
}

static void a_site_file_is_named_whether_it_gives_nothing_or_is_not_used(void **state) {
    BOOT(*state, KABY_LAKE);
    scratch_write(*state, "root/proc/cpuinfo",
                  "processor : 0\nvendor_id : GenuineIntel\ncpu family : 6\nmodel : 158\n"
                  "model name : Intel(R) Core(TM) i7-7700\nstepping : 9\n",
                  0644);
    cost_with_site_file(*state, "i7-7700", "pti verw ibrs", 1900);
    assert_contains(printed(), "with this site's");
    assert_lacks(printed(), "not used");
    cost_with_site_file(*state, "i7-7700", "pti verw ibrs", 150);
    assert_contains(printed(), "Mitigations are running, but the site's timings were no slower");
    assert_contains(printed(), "site.conf");
    cost_with_site_file(*state, "build servers", "pti verw ibrs", 1900);
    assert_contains(printed(), "site.conf: its name, 'build servers', does not stand in this CPU's");
    cost_with_site_file(*state, "i7-7700", "pti verw", 1900);
    assert_contains(printed(), "site.conf: it has no usable timings with mechanisms = pti verw ibrs.");
    verb(*state, "cost");
    assert_contains(printed(), "A site baseline is not used:");
}

static void a_very_dear_mechanism_has_two_digits_and_a_range_above_zero(void **state) {
    BOOT(*state, "retbleed=Mitigation: IBPB\n", .cpu = "AuthenticAMD 21/2/0");
    verb(*state, "cost --json");
    assert_true(number_at("workloads.network.slowdown") > 10 && number_at("workloads.network.low") > 0.2);
    assert_contains(printed_at("message"), "desktop benchmarks by about 280% (30-");
    verb(*state, "cost");
    assert_contains(printed(), " 1600% ");
}

static void a_change_has_its_cost_before_and_after(void **state) {
    BOOT(*state, KABY_LAKE);
    verb(*state, "daemon --once");
    verb(*state, "status --json");
    const double before = number_at("cost.workloads.desktop.slowdown");
    scratch_write(*state, "before.json", printed(), 0644);
    verb(*state, "cost --json --with nopti");
    const double after = number_at("cost.after");
    assert_text(printed_at("changes.0.kind"), "weakened");

    scratch_write(*state, "root/boot/vmlinuz", "", 0644);
    scratch_write(*state, "root/boot/grub/grub.cfg", "menuentry A {\nlinux /boot/vmlinuz nopti\n}\n", 0644);
    verb(*state, "next-boot --json");
    assert_true(number_at("cost.before") == before && number_at("cost.after") == after &&
                after < before - 0.01);

    BOOT(*state, KABY_LAKE "meltdown=Vulnerable\n", "nopti");
    verb(*state, "diff --json %s/before.json %s/root", (const char *)*state, (const char *)*state);
    assert_true(number_at("cost.before") == before && number_at("cost.after") == after);
    verb(*state, "daemon --once --json");
    assert_contains(printed(), "The slowdown of desktop benchmarks goes from");
    assert_contains(printed(), "MITAUDIT_COST_AFTER");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(two_samples_give_the_observed_cost_everywhere_but_name_no_unit),
        scratch_test(a_host_of_guests_is_told_why_its_figure_is_a_lower_bound),
        scratch_test(a_cheaper_technique_is_offered_with_its_caveat),
        scratch_test(a_question_that_cannot_be_answered_says_why),
        scratch_test(what_the_figure_cannot_show_is_said_beside_it),
        scratch_test(a_site_file_is_named_whether_it_gives_nothing_or_is_not_used),
        scratch_test(a_very_dear_mechanism_has_two_digits_and_a_range_above_zero),
        scratch_test(a_change_has_its_cost_before_and_after),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
