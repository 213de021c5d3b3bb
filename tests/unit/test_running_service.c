/* The service's loop, its store and its verbs, with real files, helpers and hooks. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "service/notices.h"
#include "service/service.h"
#include "state/store.h"
#include "unit/verbs.h"

#define NO_PTI KABY_LAKE "meltdown=Vulnerable\n"
#define CPU_FOLDER "root/sys/devices/system/cpu/"
#define SMT_OFF_LINE "Mitigation: Clear CPU buffers; SMT disabled"

static void add_hook(const char *folder, const char *name, const char *script) {
    AUTO_FREE char *path = path_join("etc/hooks.d", name),
                   *text = string_format("#!/bin/sh\ncd %s\n%s\n", folder, script);

    scratch_write(folder, path, text, 0755);
}

static bool file_has(const char *folder, const char *path, const char *part) {
    AUTO_FREE char *text = scratch_read(folder, path);

    return strstr(text, part);
}

static void await_text(const char *folder, const char *path, const char *part) {
    for (int tries = 0; !file_has(folder, path, part); tries++) {
        if (tries == 6000)
            fail_msg("%s never got \"%s\"", path, part);
        usleep(10000);
    }
}

static void audit_once(const char *folder) {
    assert_int_equal(verb(folder, "daemon --once"), 0);
}

/* In a process of its own, with its entries in the file "log" and its login notice in "motd". */
static pid_t start_service(const char *folder) {
    fflush(NULL);
    scratch_write(folder, "log", "", 0644);
    const pid_t pid = fork();
    if (pid > 0)
        return pid;

    Error error;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("MITAUDIT_NOTICE_FOLDER", folder, true);
    if (chdir(folder) < 0 || !freopen("log", "w", stdout))
        abort();
    exit(service_run(&(ServiceOptions){"etc/mitaudit.conf", "root", "state", .json = true}, &error) < 0);
}

static void stop_service(pid_t pid) {
    int status = 0;

    kill(pid, SIGTERM);
    assert_true(waitpid(pid, &status, 0) == pid && status == 0);
}

static void hooks_says_what_runs_and_what_waits(void **state) {
    BOOT(*state);
    add_hook(*state, "ticket", "test -e up && cat >> events");
    add_hook(*state, "old.bak", "exit 1");
    scratch_write(*state, "etc/hooks.d/forgotten", "#!/bin/sh\n", 0644);
    audit_once(*state);
    assert_contains(printed(), "forgotten is not executable");
    BOOT(*state, NO_PTI);
    audit_once(*state);
    assert_contains(printed(), "ticket exited with status 1");
    assert_int_equal(verb(*state, "ack"), 0);

    assert_int_equal(verb(*state, "hooks --json"), 0);
    assert_text(printed_at("hooks.0.reason"), "it is not executable");
    assert_text(printed_at("hooks.1.runs"), "false");
    assert_text(printed_at("hooks.2.waiting"), "2");
    assert_text(printed_at("waiting.1.event"), "resolved");
    assert_text(printed_at("waiting.1.hooks.0"), "ticket");
    assert_int_equal(verb(*state, "hooks"), 0);
    assert_contains(printed(), "for ticket: change:");

    scratch_write(*state, "up", "", 0644);
    audit_once(*state);
    assert_true(file_has(*state, "events", "\"resolution\":\"acknowledged\""));
    verb(*state, "hooks");
    assert_contains(printed(), "No event is waiting");
}

static void a_test_calls_one_hook_and_no_other(void **state) {
    BOOT(*state);
    add_hook(*state, "chat", "cat > chat; echo sent");
    add_hook(*state, "policy/pager", "cat > pager; echo no route >&2; exit 7");
    assert_int_equal(verb(*state, "hooks --test chat"), 0);
    assert_contains(printed(), "chat: sent\nchat took the test event");
    assert_true(file_has(*state, "chat", "\"event\":\"test\"") && !path_exists(*state, "pager"));

    assert_int_equal(verb(*state, "hooks --test pager --json"), 2);
    assert_text(printed_at("output.0"), "no route");
    assert_text(printed_at("failure"), "policy/pager exited with status 7");
    assert_int_equal(verb(*state, "hooks --test ../mitaudit.conf"), 2);
    assert_contains(printed(), "there is no hook");
    assert_false(path_exists(*state, "state"));
}

static void a_finding_that_was_only_learned_calls_no_hook(void **state) {
    add_hook(*state, "policy/keep", "cat >> events");
    BOOT(*state, KABY_LAKE "drip=Mitigation: Half\n");
    audit_once(*state);
    scratch_write(*state, "etc/flaws/drip.conf",
                  "[flaw]\ntitle = Drip\neffect = leaks\nfix = none\nsource = a test\n"
                  "[phrase Half]\npart = main\ntechnique = half\nlevel = off\ntraits = names_gap\n"
                  "example = Mitigation: Half\nexample_verdict = vulnerable\n",
                  0644);
    audit_once(*state);
    assert_contains(printed(), "Needs attention. Drip");
    assert_false(path_exists(*state, "events"));

    /* One that the admin's own policy brings does. */
    scratch_write(*state, "etc/mitaudit.conf", "[policy]\nminimum = mitigated\n", 0644);
    audit_once(*state);
    assert_true(file_has(*state, "events", "\"name\":\"mds\"") && !file_has(*state, "events", "drip"));
}

static void a_policy_hook_gets_the_remedy_that_the_journal_gives(void **state) {
    add_hook(*state, "policy/keep", "cat >> events");
    BOOT(*state, KABY_LAKE, .kernel = "6.12.8");
    audit_once(*state);
    BOOT(*state, NO_PTI, .kernel = "6.12.9");
    scratch_write(*state, "root/boot/vmlinuz-6.12.8", "a kernel", 0644);
    audit_once(*state);
    assert_contains(printed(), "Boot Linux 6.12.8, which is still installed");
    assert_true(file_has(*state, "events", "Boot Linux 6.12.8, which is still installed"));
    assert_false(file_has(*state, "events", "the cause is not known"));

    BOOT(*state, KABY_LAKE, .kernel = "6.12.8");
    audit_once(*state);
    assert_true(file_has(*state, "events", "have gone. The last was meltdown."));
}

static void a_warning_ends_with_its_boot_though_the_next_is_unknown(void **state) {
    add_hook(*state, "keep", "cat >> events");
    BOOT(*state, KABY_LAKE, .kernel = "6.12.8");
    scratch_write(*state, "root/boot/vmlinuz-6.12.8", "a kernel", 0644);
    scratch_write(*state, "root/boot/grub/grub.cfg", "menuentry a {\nlinux /boot/vmlinuz-6.12.8 nopti\n}\n",
                  0644);
    audit_once(*state);
    assert_true(file_has(*state, "events", "\"event\":\"next-boot\""));

    /* Within the boot, the files may just be half written. */
    scratch_write(*state, "root/boot/grub/grub.cfg", "", 0644);
    audit_once(*state);
    assert_false(file_has(*state, "events", "resolved"));

    BOOT(*state, KABY_LAKE, .kernel = "6.12.8");
    audit_once(*state);
    assert_true(file_has(*state, "events", "what boots next is not known"));
}

static void an_update_gives_the_cost_only_if_it_moved(void **state) {
    BOOT(*state, KABY_LAKE "meltdown=Not affected\n");
    audit_once(*state);
    BOOT(*state, KABY_LAKE "meltdown=Not affected\n", .microcode = "0xfa");
    audit_once(*state);
    assert_contains(printed(), "Updated microcode 0xf8 to 0xfa: protection unchanged.\n");
    BOOT(*state, KABY_LAKE "meltdown=Not affected\n", "pti=on", .microcode = "0xfa",
         .flags = "avx rdrand pti");
    audit_once(*state);
    assert_contains(printed(),
                    "to pti=on: protection unchanged. The slowdown of desktop benchmarks goes from");
}

static void the_largest_machine_gives_a_state_that_opens(void **state) {
    AUTO_TEXT Text lines = {0};

    text_add(&lines, KABY_LAKE);
    BOOT(*state);
    add_hook(*state, "down", "exit 1");
    audit_once(*state);
    for (int i = 0; i < 243; i++)
        text_add(&lines, "flaw%d=Vulnerable: %065000d\n", i, i);
    BOOT(*state, lines.data);
    audit_once(*state);
    text_add(&lines, "meltdown=Vulnerable\n");
    BOOT(*state, lines.data);
    audit_once(*state);
    assert_contains(printed(), "Protection weakened: Meltdown is no longer mitigated");
    assert_lacks(printed(), "damaged");
}

static void a_damaged_state_gives_way_to_its_spare(void **state) {
    BOOT(*state);
    audit_once(*state);
    scratch_write(*state, "state/state.json", "{\"schema\":1", 0644);
    BOOT(*state, NO_PTI);
    audit_once(*state);
    assert_contains(printed(), "the spare copy is used");
    assert_contains(printed(), "Protection weakened");
    assert_true(path_exists(*state, "state/state.json.damaged"));

    scratch_write(*state, "state/state.json", "{\"schema\":2}", 0644);
    assert_int_equal(verb(*state, "daemon --once"), 2);
    assert_int_equal(verb(*state, "ack"), 2);
    assert_contains(printed(), "newer mitaudit");
    assert_true(file_has(*state, "state/state.json", "\"schema\":2"));
}

static void only_time_awake_makes_a_heartbeat_stale(void **state) {
    CLEANUP(store_clear) Store store = STORE_INIT(*state, NULL), second = STORE_INIT(*state, NULL);
    int64_t last_s = 0;
    Error error;

    assert_int_equal(store_lock(&store, &error), 0);
    assert_int_equal(store_lock(&second, &error), -EBUSY);
    assert_false(store_heartbeat_is_stale(&store, "one", &(Now){START_S, DAY_S, DAY_S}, &last_s));
    assert_int_equal(store_write_heartbeat(&store, "one", &(Now){START_S, 5000, 5000}, 300, &error), 0);
    assert_false(store_heartbeat_is_stale(&store, "one", &(Now){START_S + DAY_S, 5900, DAY_S}, &last_s));
    assert_true(store_heartbeat_is_stale(&store, "one", &(Now){START_S, 6000, 6000}, &last_s));
    assert_false(store_heartbeat_is_stale(&store, "two", &(Now){START_S, 60, 60}, &last_s));
    assert_true(store_heartbeat_is_stale(&store, "two", &(Now){START_S + DAY_S, 6000, 6000}, &last_s));
    /* In a systemd-nspawn container, the unit and the verb see different boot ids. */
    assert_false(store_heartbeat_is_stale(&store, "two", &(Now){START_S + 60, 5060, 5060}, &last_s));
    assert_int_equal(last_s, START_S);
}

static void most_heartbeats_leave_the_disk_alone(void **state) {
    AUTO_FREE char *disk = path_join(*state, "disk");
    CLEANUP(store_clear) Store store = STORE_INIT(disk, *state), disk_only = STORE_INIT(disk, NULL);
    Error error;

    assert_int_equal(store_lock(&store, &error), 0);
    for (int64_t audit = 0; audit < 30; audit++) {
        const Now now = {START_S + 300 * audit, 5000 + 300 * audit, 5000 + 300 * audit};
        int64_t last_s = 0;

        assert_int_equal(store_write_heartbeat(&store, "one", &now, 300, &error), 0);
        assert_false(store_heartbeat_is_stale(&store, "one", &now, &last_s));
        assert_int_equal(last_s, now.real_s);
        store_heartbeat_is_stale(&disk_only, "one", &now, &last_s);
        assert_int_equal(last_s, START_S + audit / 12 * HOUR_S);
    }
}

static void the_metrics_link_moves_and_goes(void **state) {
    AUTO_FREE char *first = path_join(*state, "first"), *second = path_join(*state, "second"),
                   *record = path_join(*state, "record");
    Error error;

    scratch_write(*state, METRICS_FILE, "fresh", 0644);
    scratch_write(first, METRICS_FILE, "stale", 0644);
    scratch_write(second, "other.prom", "", 0644);
    assert_int_equal(metrics_link(first, *state, record, &error), 0);
    assert_true(file_has(first, METRICS_FILE, "fresh"));
    assert_int_equal(metrics_link(second, *state, record, &error), 0);
    assert_true(file_has(second, METRICS_FILE, "fresh") && !path_exists(first, METRICS_FILE));
    assert_int_equal(metrics_link(NULL, *state, record, &error), 0);
    assert_true(!path_exists(second, METRICS_FILE) && path_exists(second, "other.prom"));
}

static void the_running_service_takes_reloads_and_acks_and_keeps_the_notice(void **state) {
    BOOT(*state);
    add_hook(*state, "keep", "cat >> events");
    audit_once(*state);
    BOOT(*state, NO_PTI);
    const pid_t service = start_service(*state);
    await_text(*state, "motd", "was lost (Meltdown)");

    assert_int_equal(verb(*state, "ack --reason known"), 0);
    assert_true(file_has(*state, "log", "\"MITAUDIT_REASON\":\"known\"") &&
                !file_has(*state, "motd", "mitaudit"));
    await_text(*state, "events", "acknowledged");

    BOOT(*state, NO_PTI, "nopti");
    kill(service, SIGHUP);
    await_text(*state, "motd", "is switched off (Meltdown)");
    scratch_write(*state, "etc/mitaudit.conf", "[notify]\nlogin = no\n[metrics]\ndirectory = /no/such\n",
                  0644);
    kill(service, SIGHUP);
    await_text(*state, "log", "Cannot write the metrics");
    assert_int_equal(verb(*state, "ack"), 0);
    assert_false(file_has(*state, "motd", "mitaudit"));
    stop_service(service);
}

static void switch_smt_off(const char *folder) {
    scratch_write(folder, CPU_FOLDER "vulnerabilities/mds", SMT_OFF_LINE, 0644);
    scratch_write(folder, CPU_FOLDER "smt/active", "0", 0644);
}

static void a_boot_may_settle_but_a_single_run_and_a_late_start_never_wait(void **state) {
    BOOT(*state);
    switch_smt_off(*state);
    audit_once(*state);

    BOOT(*state);
    pid_t service = start_service(*state);
    /* The service answers only after its first look. */
    while (!path_exists(*state, "state/control"))
        usleep(10000);
    assert_int_equal(verb(*state, "ack"), 0);
    assert_false(file_has(*state, "log", "MESSAGE"));
    switch_smt_off(*state);
    kill(service, SIGHUP);
    await_text(*state, "log", "\"cost\"");
    stop_service(service);
    assert_false(file_has(*state, "log", "\"change\""));

    BOOT(*state);
    audit_once(*state);
    assert_contains(printed(), "Protection weakened: MDS");

    switch_smt_off(*state);
    audit_once(*state);
    BOOT(*state);
    scratch_write(*state, "root/proc/uptime", "7200.5 100.0\n", 0644);
    service = start_service(*state);
    while (!path_exists(*state, "state/control"))
        usleep(10000);
    assert_int_equal(verb(*state, "ack --json"), 0);
    assert_non_null(printed_at("acknowledged.0"));
    stop_service(service);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(hooks_says_what_runs_and_what_waits),
        scratch_test(a_test_calls_one_hook_and_no_other),
        scratch_test(a_finding_that_was_only_learned_calls_no_hook),
        scratch_test(a_policy_hook_gets_the_remedy_that_the_journal_gives),
        scratch_test(a_warning_ends_with_its_boot_though_the_next_is_unknown),
        scratch_test(an_update_gives_the_cost_only_if_it_moved),
        scratch_test(the_largest_machine_gives_a_state_that_opens),
        scratch_test(a_damaged_state_gives_way_to_its_spare),
        scratch_test(only_time_awake_makes_a_heartbeat_stale),
        scratch_test(most_heartbeats_leave_the_disk_alone),
        scratch_test(the_metrics_link_moves_and_goes),
        scratch_test(the_running_service_takes_reloads_and_acks_and_keeps_the_notice),
        scratch_test(a_boot_may_settle_but_a_single_run_and_a_late_start_never_wait),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
