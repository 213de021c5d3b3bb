/* Alerts that must be neither lost nor invented, on a clock that the tests drive. */
#include "base/clock.h"
#include "service/auditor.h"
#include "unit/verbs.h"

#define PTI "meltdown=Mitigation: PTI\n"
#define NO_PTI "meltdown=Vulnerable\n"
#define FLUSHES "l1tf=Mitigation: PTE Inversion; VMX: conditional cache flushes, SMT vulnerable\n"
#define NO_FLUSHES "l1tf=Mitigation: PTE Inversion; VMX: vulnerable\n"
#define SRBDS "srbds=Mitigation: Microcode\n"
#define NO_SRBDS "srbds=Vulnerable: No microcode\n"
#define SMT_ON "mds=Mitigation: Clear CPU buffers; SMT vulnerable\n"
#define SMT_OFF "mds=Mitigation: Clear CPU buffers; SMT disabled\n"
#define KVM_IDLE "itlb_multihit=KVM: Mitigation: VMX disabled\n"
#define KVM_SAFE "itlb_multihit=KVM: Mitigation: Split huge pages\n"
#define KVM_OPEN "itlb_multihit=KVM: Vulnerable\n"
#define ARM(part) (&(Signature){"0x41", 8, (part), 0})

/* What is left out is as in make_snapshot(). */
typedef struct Moment {
    const char *lines;
    const char *cmdline;
    const char *kernel;
    const char *host;
    const char *id;
    const char *cpu_name;
    const Signature *signature;
    int64_t microcode;
    int64_t day;
    bool smt_off;
    bool guest;
    bool same_boot;
} Moment;

static Auditor auditor;
static Text logged,
    hooked; /* of the last step: "EVENT/PRIORITY: MESSAGE", and the hooks' input, a line each */

static int set_up(void **state) {
    (void)state;
    auditor =
        (Auditor){shipped_knowledge(), .state.run.has_hooks = {true, true}, .config = config_defaults()};
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    auditor_clear(&auditor);
    text_clear(&logged);
    text_clear(&hooked);
    return 0;
}

static void waive(const char *name, int64_t last_day) {
    Waiver *waiver = LIST_ADD(&auditor.config.policy.waivers);
    Error error;

    waiver->cpu = SIGNATURE_ANY;
    waiver->until_s = last_day ? (START_S / DAY_S + last_day) * DAY_S : 0;
    assert_int_equal(waiver_set_name(waiver, name, shipped_knowledge(), &(Strings){0}, &error), 0);
}

static Snapshot snapshot_of(const Moment *moment) {
    static unsigned boots;
    Snapshot snapshot =
        make_snapshot(or_else(moment->kernel, "6.12.9"), or_empty(moment->cmdline), moment->lines);
    AUTO_FREE char *boot_id = string_format("%u", boots += !moment->same_boot);

    snapshot.time_s += moment->day * DAY_S;
    STRING_SET(snapshot.host.boot_id, boot_id);
    STRING_SET(snapshot.host.name, or_else(moment->host, "desk"));
    STRING_SET(snapshot.host.machine_id, or_else(moment->id, "aaaa"));
    if (moment->cpu_name)
        STRING_SET(snapshot.cpu.name, moment->cpu_name);
    if (moment->signature)
        snapshot.cpu.signature = *moment->signature;
    if (starts_with(snapshot.cpu.signature.vendor, "0x"))
        snapshot.cpu.architecture = ARCHITECTURE_ARM;
    snapshot.cpu.microcode = moment->microcode ? moment->microcode : snapshot.cpu.microcode;
    snapshot.cpu.smt = moment->smt_off ? TRISTATE_NO : TRISTATE_YES;
    snapshot.cpu.hypervisor = moment->guest;
    return snapshot;
}

/* Announces, takes what is owed, and passes the state through its stored form. */
static void commit(int64_t now_s) {
    State *state = &auditor.state;
    Report report;

    state_report(state, &auditor.config, &auditor.baselines, &report);
    announce(state, &report, false, now_s);
    report_clear(&report);
    text_clear(&logged);
    text_clear(&hooked);
    FOREACH (entry, &state->owed) {
        text_add(&logged, "%s/%d: %s\n", entry_get(entry, "MITAUDIT_EVENT"), entry_priority(entry),
                 entry_get(entry, "MESSAGE"));
        strings_clear(entry);
    }
    LIST_CLEAR(&state->owed);
    FOREACH (delivery, &state->deliveries)
        text_add(&hooked, "%s<%s %s\n", audience_names[delivery->audience], delivery->key, delivery->input);
    deliveries_clear(&state->deliveries);

    AUTO_JSON Json *json = state_to_json(state);
    const RunState run = state->run;
    Error error;
    state_clear(state);
    assert_int_equal(state_from_json(shipped_knowledge(), json, state, &error), 0);
    memcpy(state->run.has_hooks, run.has_hooks, sizeof run.has_hooks);
}

static void audit(const Moment *moment) {
    AUTO_SNAPSHOT Snapshot snapshot = snapshot_of(moment);

    auditor_take_snapshot(&auditor, &snapshot);
    commit(auditor.state.assessment.snapshot.time_s);
}
#define AUDIT(...) audit(&(Moment){__VA_ARGS__})

static void assert_open(const char *flaws) {
    AUTO_STRINGS Strings names = {0};

    FOREACH (alert, &auditor.state.alerts)
        alert_flaws(alert, &names);
    AUTO_FREE char *joined = strings_join(&names, " ");
    assert_string_equal(joined, flaws);
}

static void acknowledge(const char *target) {
    AUTO_STRINGS Strings ids = {0};
    Error error;

    assert_int_equal(alerts_acknowledge(&auditor.state, auditor.knowledge,
                                        &(Acknowledgement){target, "root", NULL, START_S}, &ids, &error),
                     0);
    commit(START_S);
}

static void a_harmless_update_leaves_one_record(void **state) {
    (void)state;
    AUDIT(PTI);
    AUDIT(PTI "tsa=Not affected\n", "tsx=off", "7.3.8", .microcode = 0xfa);
    assert_contains(logged.data, "update/6: Updated kernel 6.12.9 to 7.3.8; microcode 0xf0 to 0xfa; "
                                 "parameters (none) to tsx=off: protection unchanged.\n");
    assert_lacks(hooked.data, "alerts<");
    assert_string_equal(auditor.state.history.items[0].event, "update");

    AUDIT(PTI "tsa=Not affected\n", "tsx=off", "7.3.8", .microcode = 0xfa);
    AUDIT(NO_PTI, "tsx=off", "7.3.9", .microcode = 0xfa);
    assert_int_equal(auditor.state.history.count, 2);
    assert_string_equal(auditor.state.history.items[1].event, "change");
}

static void a_waived_parameter_approves_no_other_loss_of_its_boot(void **state) {
    (void)state;
    waive("nopti", 0);
    AUDIT(FLUSHES PTI SRBDS, .guest = true);
    AUDIT(FLUSHES NO_PTI SRBDS, "nopti", .guest = true);
    assert_contains(logged.data, "change/5: ");
    assert_open("");

    AUDIT(FLUSHES PTI SRBDS, .guest = true);
    AUDIT(NO_FLUSHES NO_PTI NO_SRBDS, "nopti", .guest = true);
    assert_open("l1tf srbds");
}

static void a_waived_rollback_approves_only_what_lacks_microcode(void **state) {
    (void)state;
    waive("microcode", 0);
    AUDIT(FLUSHES PTI SRBDS);
    AUDIT(NO_FLUSHES NO_PTI NO_SRBDS, .microcode = 0xde);
    assert_open("l1tf meltdown");
}

static void a_clock_that_is_behind_only_delays_the_alert(void **state) {
    (void)state;
    waive("microcode", -10);
    AUDIT(SRBDS);
    AUDIT(NO_SRBDS, .microcode = 0xde, .day = -400);
    assert_open("");
    AUDIT(NO_SRBDS, .microcode = 0xde, .same_boot = true);
    assert_open("microcode srbds");
    assert_contains(logged.data, "change/2: ");
    assert_contains(hooked.data, "The waiver for microcode, which approved this, expired on");
    AUDIT(NO_SRBDS, .microcode = 0xde);
    assert_lacks(logged.data, "change/");
    AUDIT(SRBDS);
    assert_open("");
}

static void a_loss_that_was_undone_in_time_raises_nothing(void **state) {
    (void)state;
    waive("microcode", 10);
    AUDIT(SRBDS);
    AUDIT(NO_SRBDS, .microcode = 0xde);
    AUDIT(SRBDS, .day = 5);
    AUDIT(SRBDS, .day = 50);
    assert_int_equal(auditor.state.approved_losses.count, 0);
    assert_lacks(logged.data, "change/");
}

static void a_clock_that_is_behind_closes_no_alert_with_an_old_waiver(void **state) {
    (void)state;
    waive("retbleed", -10);
    AUDIT(PTI);
    AUDIT(PTI "retbleed=Vulnerable\n", .kernel = "6.13");
    AUDIT(PTI "retbleed=Vulnerable\n", .kernel = "6.13", .day = -400);
    assert_open("retbleed");
}

static void a_clock_that_was_ahead_expires_no_waiver(void **state) {
    (void)state;
    waive("microcode", 100);
    AUDIT(SRBDS);
    AUDIT(NO_SRBDS, .microcode = 0xde);
    AUDIT(NO_SRBDS, .microcode = 0xde, .day = 400);
    assert_open("microcode srbds");
    AUDIT(NO_SRBDS, .microcode = 0xde, .day = 1);
    assert_open("");
    assert_contains(hooked.data, "the clock was ahead");

    /* The real expiry still comes, and a clock that is then far behind does not undo it. */
    AUDIT(NO_SRBDS, .microcode = 0xde, .day = 99);
    AUDIT(NO_SRBDS, .microcode = 0xde, .day = 101);
    assert_contains(logged.data, "change/2: ");
    AUDIT(NO_SRBDS, .microcode = 0xde, .day = 50);
    assert_open("microcode srbds");
}

static void a_clock_that_is_behind_again_takes_no_alert_back(void **state) {
    (void)state;
    waive("microcode", 10);
    AUDIT(SRBDS);
    AUDIT(NO_SRBDS, .microcode = 0xde);
    for (int64_t boot = 0; boot < 3; boot++)
        AUDIT(NO_SRBDS, .microcode = 0xde, .day = boot == 1 ? 20 : -20000);
    assert_open("microcode srbds");
}

static void nor_does_it_turn_an_approved_loss_into_a_lasting_alert(void **state) {
    (void)state;
    waive("microcode", 100);
    AUDIT(PTI SRBDS);
    AUDIT(NO_PTI NO_SRBDS, .microcode = 0xde, .day = 400);
    assert_open("meltdown microcode srbds");
    AUDIT(NO_PTI NO_SRBDS, .microcode = 0xde, .same_boot = true);
    assert_open("meltdown");
    AUDIT(NO_PTI NO_SRBDS, .microcode = 0xde, .day = 101);
    assert_open("meltdown microcode srbds");
}

static void a_gap_that_was_found_under_a_clock_that_was_ahead_can_be_waived(void **state) {
    (void)state;
    AUDIT(PTI);
    AUDIT(PTI "retbleed=Vulnerable\n", .kernel = "6.13", .day = 400);
    AUDIT(PTI "retbleed=Vulnerable\n", .kernel = "6.13", .day = 1);
    assert_open("retbleed");
    waive("retbleed", 100);
    AUDIT(PTI "retbleed=Vulnerable\n", .kernel = "6.13", .day = 2);
    assert_open("");
}

static void a_waiver_without_an_end_needs_no_clock(void **state) {
    (void)state;
    AUDIT(PTI, .day = 400);
    AUDIT(PTI "retbleed=Vulnerable\n", .kernel = "6.13", .day = 400);
    waive("retbleed", 0);
    AUDIT(PTI "retbleed=Vulnerable\n", .kernel = "6.13");
    assert_open("");
}

static void a_reload_keeps_what_this_run_waits_for(void **state) {
    const RunState waiting = {true, true, true, false, true, {true, false}, true};

    (void)state;
    AUDIT(PTI);
    auditor.state.run = waiting;
    state_relearn(&auditor.state, shipped_knowledge());
    assert_memory_equal(&auditor.state.run, &waiting, sizeof waiting);
}

static void a_new_id_or_cpu_name_is_the_same_machine(void **state) {
    (void)state;
    AUDIT(PTI);
    AUDIT(PTI, .id = "bbbb", .microcode = 0xde);
    assert_open("microcode");
    AUDIT(PTI, .id = "cccc", .cpu_name = "Renamed", .microcode = 0xc0);
    assert_contains(logged.data, "Cause: microcode 0xde to 0xc0");
    AUDIT(NO_PTI, .id = "cccc", .host = "renamed", .cpu_name = "Other", .microcode = 0xc0);
    assert_open("microcode meltdown");
    assert_int_equal(auditor.state.alerts.count, 3);
}

static void little_cores_may_go_offline(void **state) {
    (void)state;
    AUDIT(PTI, .signature = ARM(0xd05));
    AUDIT(NO_PTI, .signature = ARM(0xd05));
    AUDIT(NO_PTI, .signature = ARM(0xd0b), .same_boot = true);
    assert_string_equal(text_string(&logged), "");
    AUDIT(NO_PTI, .signature = ARM(0xd0b));
    assert_open("meltdown");
}

static void dropped_alerts_are_named_and_only_a_clone_calls_no_hook(void **state) {
    (void)state;
    AUDIT(PTI);
    AUDIT(NO_PTI);
    AUDIT(PTI, .host = "clone", .id = "bbbb");
    assert_contains(logged.data, "(Meltdown) is dropped");
    assert_lacks(hooked.data, "resolved");

    AUDIT(NO_PTI, .host = "clone", .id = "bbbb");
    AUDIT(PTI, .host = "clone", .id = "bbbb", .signature = &(Signature){VENDOR_INTEL, 6, 158, 9});
    assert_contains(logged.data, "(Meltdown) is dropped");
    assert_contains(hooked.data, "alerts<resolved");
    assert_contains(hooked.data, "\"resolution\":\"dropped\"");
    assert_open("");
}

static bool may_settle(const Moment *moment) {
    AUTO_SNAPSHOT Snapshot snapshot = snapshot_of(moment);

    return run_time_may_settle(&auditor.state, &snapshot);
}

static void only_what_a_unit_can_switch_is_waited_for(void **state) {
    (void)state;
    assert_false(may_settle(&(Moment){SMT_ON PTI KVM_SAFE}));
    AUDIT(SMT_OFF PTI KVM_SAFE, .smt_off = true);
    assert_false(may_settle(&(Moment){SMT_ON PTI KVM_SAFE, .same_boot = true}));
    assert_true(may_settle(&(Moment){SMT_ON PTI KVM_SAFE}));
    assert_true(may_settle(&(Moment){SMT_OFF PTI KVM_OPEN, .smt_off = true}));
    assert_false(may_settle(&(Moment){SMT_OFF NO_PTI KVM_IDLE, .smt_off = true}));
}

static void a_reboot_undoes_a_switch_that_kvm_hides(void **state) {
    (void)state;
    AUDIT(KVM_SAFE);
    AUDIT(KVM_OPEN, .same_boot = true);
    AUDIT(KVM_IDLE, .same_boot = true);
    assert_open("itlb_multihit");
    AUDIT(KVM_IDLE);
    assert_open("");
    assert_lacks(logged.data, "itlb_multihit: ");

    /* If a file sets the option again, that shows with the first guest. */
    AUDIT(KVM_OPEN, .same_boot = true);
    assert_contains(logged.data, "change/2: ");
}

static void a_file_that_comes_and_goes_brings_no_protection_back(void **state) {
    (void)state;
    AUDIT(PTI "retbleed=Vulnerable\n");
    AUDIT(PTI, .kernel = "5.10");
    AUDIT(PTI "retbleed=Vulnerable\n");
    assert_contains(logged.data, "resolved/5: ");
    assert_lacks(logged.data, "protection is back");

    acknowledge(NULL);
    waive("retbleed", 0);
    for (int turn = 0; turn < 2; turn++) {
        AUDIT(PTI, .kernel = "5.10");
        assert_lacks(hooked.data, "alerts<");
        AUDIT(PTI "retbleed=Vulnerable\n");
        assert_lacks(hooked.data, "alerts<");
        assert_open("");
    }
}

static void a_gap_within_the_policy_is_closed_at_once(void **state) {
    (void)state;
    AUDIT(PTI);
    AUDIT(PTI SMT_ON, .kernel = "6.13");
    assert_contains(hooked.data, "alerts<change");
    assert_contains(strstr(hooked.data, "alerts<resolved"), "\"resolution\":\"accepted\"");
}

static void an_acknowledged_alert_is_closed_at_the_hooks(void **state) {
    (void)state;
    AUDIT(PTI SRBDS);
    AUDIT(NO_PTI NO_SRBDS);
    acknowledge("srbds");
    assert_string_equal(text_string(&hooked), "");
    acknowledge("meltdown");
    assert_contains(hooked.data, "\"resolution\":\"acknowledged\"");
}

static void one_alert_too_many_is_folded_and_said(void **state) {
    (void)state;
    AUDIT(PTI);
    AUDIT(NO_PTI);
    for (int fall = 1; fall <= ALERT_LIMIT; fall++)
        AUDIT(NO_PTI, .microcode = 0xf0 - fall);
    assert_contains(logged.data, "trouble/3: More than 64 alerts are open");
    assert_contains(hooked.data, "\"resolution\":\"superseded\"");
    assert_int_equal(auditor.state.alerts.count, ALERT_LIMIT);
    AUDIT(NO_PTI);
    assert_open("microcode meltdown");
    AUDIT(PTI);
    assert_open("");
}

static void plan_boot(const char *cmdline, int64_t now_s) {
    CLEANUP(boot_entry_clear) BootEntry entry = {.known = true, .kernel = "6.12.9"};
    Error error;

    cmdline_parse(shipped_knowledge(), cmdline, &entry.parameters, &error);
    state_take_boot_entry(&auditor.state, &entry);
    commit(now_s);
}

static void a_warning_has_its_own_time_and_is_closed(void **state) {
    (void)state;
    AUDIT(PTI);
    plan_boot("nopti", START_S + 200);
    assert_contains(hooked.data, "alerts<next-boot");
    assert_int_equal(auditor.state.history.items[0].time_s, START_S + 200);

    /* As if an earlier release had worded it differently. */
    auditor.state.marks[MARK_NEXT_BOOT]++;
    commit(START_S + 250);
    assert_string_equal(text_string(&hooked), "");

    plan_boot("", START_S + 300);
    assert_contains(hooked.data, "\"resolution\":\"restored\"");
    plan_boot("nopti", START_S + 400);
    AUDIT(NO_PTI, "nopti");
    assert_true(starts_with(hooked.data, "alerts<resolved") && strstr(hooked.data, "alerts<change"));
}

static void findings_reach_the_policy_hooks_once(void **state) {
    (void)state;
    AUDIT(NO_PTI NO_SRBDS, "nopti", .guest = true);
    assert_contains(hooked.data, "policy<policy");
    assert_contains(hooked.data, "\"severity\":\"critical\"");
    assert_lacks(hooked.data, "alerts<");
    AUDIT(NO_PTI NO_SRBDS, "nopti", .guest = true);
    assert_contains(logged.data, "policy/4: ");
    assert_string_equal(text_string(&hooked), "");

    AUDIT(PTI NO_SRBDS, .guest = true);
    assert_string_equal(text_string(&hooked), "");
    waive("srbds", 10);
    AUDIT(PTI NO_SRBDS, .guest = true);
    assert_contains(hooked.data, "policy<resolved");
    AUDIT(PTI NO_SRBDS, .guest = true, .day = 11, .same_boot = true);
    assert_contains(hooked.data, "policy<policy");
}

int main(void) {
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_harmless_update_leaves_one_record),
        TEST(a_waived_parameter_approves_no_other_loss_of_its_boot),
        TEST(a_waived_rollback_approves_only_what_lacks_microcode),
        TEST(a_clock_that_is_behind_only_delays_the_alert),
        TEST(a_loss_that_was_undone_in_time_raises_nothing),
        TEST(a_clock_that_is_behind_closes_no_alert_with_an_old_waiver),
        TEST(a_clock_that_was_ahead_expires_no_waiver),
        TEST(a_clock_that_is_behind_again_takes_no_alert_back),
        TEST(nor_does_it_turn_an_approved_loss_into_a_lasting_alert),
        TEST(a_gap_that_was_found_under_a_clock_that_was_ahead_can_be_waived),
        TEST(a_waiver_without_an_end_needs_no_clock),
        TEST(a_reload_keeps_what_this_run_waits_for),
        TEST(a_new_id_or_cpu_name_is_the_same_machine),
        TEST(little_cores_may_go_offline),
        TEST(dropped_alerts_are_named_and_only_a_clone_calls_no_hook),
        TEST(only_what_a_unit_can_switch_is_waited_for),
        TEST(a_reboot_undoes_a_switch_that_kvm_hides),
        TEST(a_file_that_comes_and_goes_brings_no_protection_back),
        TEST(a_gap_within_the_policy_is_closed_at_once),
        TEST(an_acknowledged_alert_is_closed_at_the_hooks),
        TEST(one_alert_too_many_is_folded_and_said),
        TEST(a_warning_has_its_own_time_and_is_closed),
        TEST(findings_reach_the_policy_hooks_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
