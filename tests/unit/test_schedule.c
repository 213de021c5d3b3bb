/* When the service probes and logs, on a clock that the tests drive. */
#include "service/activity.h"
#include "service/prober.h"
#include "unit/fixtures.h"

#define INTERVAL_S (6 * HOUR_S)

static const Conditions calm = {.busy_cpus = 0.1, .cpus = 8, .undisturbed_s = HOUR_S};

static void rounds_wait_for_a_good_moment(void **state) {
    const Rounds none = {0};

    (void)state;
    assert_int_equal(schedule_obstacle(&none, INTERVAL_S, START_S, &calm), OBSTACLE_NONE);
    assert_int_equal(schedule_obstacle(&none, INTERVAL_S, START_S, &(Conditions){true, 0, 8, HOUR_S}),
                     OBSTACLE_BATTERY);
    assert_int_equal(schedule_obstacle(&none, INTERVAL_S, START_S, &(Conditions){false, 2.5, 32, HOUR_S}),
                     OBSTACLE_BUSY);
    assert_int_equal(schedule_obstacle(&none, INTERVAL_S, START_S, &(Conditions){false, 1, 2, HOUR_S}),
                     OBSTACLE_BUSY);
    assert_int_equal(schedule_obstacle(&none, INTERVAL_S, START_S, &(Conditions){false, 0, 8, 200}),
                     OBSTACLE_JUST_STARTED);
}

static void each_setup_gets_one_short_round(void **state) {
    AUTO_ASSESSMENT Assessment machine = make_assessment("6.1", "", SKYLAKE_2020),
                               updated = make_assessment("6.2", "", SKYLAKE_2020);
    CLEANUP(rounds_clear) Rounds rounds = {0};
    const Round round = make_round(&machine, NAN);
    const Setup next = setup_of(&updated);

    (void)state;
    assert_true(schedule_wants_short_round(&rounds, &round.setup, START_S));
    rounds_add(&rounds, &round);
    assert_false(schedule_wants_short_round(&rounds, &round.setup, START_S));
    assert_true(schedule_wants_short_round(&rounds, &next, START_S));
    rounds_add(&rounds, &(Round){.time_s = START_S, .cpu_ms = DAY_BUDGET_MS - 10});
    assert_false(schedule_wants_short_round(&rounds, &next, START_S));
}

static void the_day_has_a_budget(void **state) {
    CLEANUP(rounds_clear) Rounds rounds = {0};
    int count = 0;

    (void)state;
    for (int64_t time_s = START_S; time_s < START_S + DAY_S; time_s += MINUTE_S)
        if (!schedule_obstacle(&rounds, 1, time_s, &calm)) {
            rounds_add(&rounds, &(Round){.time_s = time_s, .cpu_ms = ROUND_BUDGET_MS});
            count++;
        }
    assert_int_equal(count, 8);
    assert_int_equal(schedule_obstacle(&rounds, 1, START_S - HOUR_S, &calm), OBSTACLE_BUDGET);
    assert_false(schedule_obstacle(&rounds, 1, START_S + DAY_S, &calm));
    assert_false(schedule_obstacle(&rounds, 1, START_S - 365 * DAY_S, &calm));
}

static void rounds_are_spread_and_retried(void **state) {
    AUTO_ASSESSMENT Assessment machine = make_assessment("6.1", "", SKYLAKE_2020);
    CLEANUP(rounds_clear) Rounds rounds = {0};
    const Round round = make_round(&machine, 1000);
    const Now at_boot = {START_S, 20, 20}, later = {START_S + HOUR_S, HOUR_S, HOUR_S},
              set_back = {START_S - 365 * DAY_S, HOUR_S, HOUR_S};

    (void)state;
    /* The first prices come within a short session, and a full round within a quarter of an hour. */
    assert_int_equal(schedule_delay_s(&rounds, &round.setup, INTERVAL_S, &at_boot, OBSTACLE_NONE, 0), 40);
    assert_int_equal(schedule_delay_s(&rounds, &round.setup, INTERVAL_S, &at_boot, OBSTACLE_NONE, 1), 70);
    assert_int_equal(schedule_delay_s(&rounds, &round.setup, INTERVAL_S, &at_boot, OBSTACLE_JUST_STARTED, 1),
                     450);
    assert_int_equal(schedule_delay_s(&rounds, &round.setup, INTERVAL_S, &later, OBSTACLE_BUSY, 0),
                     30 * MINUTE_S);
    rounds_add(&rounds, &round);
    assert_int_equal(schedule_delay_s(&rounds, &round.setup, INTERVAL_S, &later, OBSTACLE_NONE, 0.5),
                     5 * HOUR_S);
    assert_int_equal(schedule_delay_s(&rounds, &round.setup, INTERVAL_S, &set_back, OBSTACLE_NONE, 0.5),
                     INTERVAL_S);
}

static void only_the_system_battery_counts(void **state) {
    Power power = {0};

    (void)state;
    power_consider(&power, &(PowerSupply){"Battery", "Device", "1", "Discharging"});
    power_consider(&power, &(PowerSupply){"Mains", NULL, "0", NULL});
    assert_false(power.mains || power.discharging);
    power_consider(&power, &(PowerSupply){"Battery", NULL, NULL, "Discharging"});
    power_consider(&power, &(PowerSupply){"USB", NULL, "1", NULL});
    assert_true(power.mains && power.discharging);
}

/* One audit. Returns how many entries of this event it owes, or of any with EVENT_COUNT. */
static size_t audit(Auditor *auditor, int64_t time_s, const char *cmdline, const char *lines, Event event) {
    AUTO_SNAPSHOT Snapshot snapshot = make_snapshot("6.1", cmdline, lines);
    CLEANUP(report_clear) Report report;
    size_t count = 0;

    snapshot.time_s = time_s;
    auditor_take_snapshot(auditor, &snapshot);
    state_report(&auditor->state, &auditor->config, &auditor->baselines, &report);
    announce(&auditor->state, &report, true, time_s);
    FOREACH (entry, &auditor->state.owed) {
        count += event == EVENT_COUNT || streq(entry_get(entry, "MITAUDIT_EVENT"), events[event].name);
        strings_clear(entry);
    }
    LIST_CLEAR(&auditor->state.owed);
    return count;
}

static void a_quiet_day_logs_one_entry_whatever_the_clock_does(void **state) {
    CLEANUP(auditor_clear) Auditor auditor = {shipped_knowledge(), .config = config_defaults()};
    size_t entries = 0;

    (void)state;
    audit(&auditor, START_S, "", SKYLAKE_2020, EVENT_COUNT);
    auditor.state.run.dirty = false;
    for (int64_t offset_s = 300; offset_s <= DAY_S; offset_s += 300) {
        assert_false(auditor.state.run.dirty);
        entries += audit(&auditor, START_S + offset_s, "", SKYLAKE_2020, EVENT_COUNT);
    }
    assert_int_equal(entries, 1);
    assert_int_equal(audit(&auditor, START_S - 3650 * DAY_S, "", SKYLAKE_2020, EVENT_COUNT), 1);
    assert_int_equal(audit(&auditor, START_S - 3650 * DAY_S + 300, "", SKYLAKE_2020, EVENT_COUNT), 0);
    assert_int_equal(
        audit(&auditor, START_S - 3650 * DAY_S + 600, "nopti", "meltdown=Vulnerable\n", EVENT_CHANGE), 1);
    assert_int_equal(audit(&auditor, START_S + 3650 * DAY_S, "", SKYLAKE_2020, EVENT_RESOLVED), 1);
}

static void the_state_stays_bounded_while_protection_flaps(void **state) {
    CLEANUP(auditor_clear)
    Auditor auditor = {shipped_knowledge(), .config = config_defaults(), .state.run.has_hooks = {true}};
    AUTO_STATE State loaded = {0};
    Error error;

    (void)state;
    for (int i = 0; i < 1000; i++) {
        AUTO_SNAPSHOT Snapshot snapshot =
            make_snapshot("6.1", "", i % 2 ? "meltdown=Vulnerable\n" : "meltdown=Mitigation: PTI\n");
        auditor_take_snapshot(&auditor, &snapshot);
    }

    AUTO_JSON Json *json = state_to_json(&auditor.state);
    assert_int_equal(state_from_json(shipped_knowledge(), json, &loaded, &error), 0);
    assert_int_equal(loaded.alerts.count, 1);
    assert_int_equal(loaded.history.count, HISTORY_LIMIT);
    assert_int_equal(loaded.deliveries.count, 2 * DELIVERY_LIMIT - 1);
    assert_int_equal(loaded.owed.count, OWED_LIMIT);
    assert_string_equal(entry_get(&loaded.owed.items[OWED_LIMIT - 1], "MITAUDIT_ALERT_ID"),
                        loaded.alerts.items[0].id);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounds_wait_for_a_good_moment),
        cmocka_unit_test(the_day_has_a_budget),
        cmocka_unit_test(each_setup_gets_one_short_round),
        cmocka_unit_test(rounds_are_spread_and_retried),
        cmocka_unit_test(only_the_system_battery_counts),
        cmocka_unit_test(a_quiet_day_logs_one_entry_whatever_the_clock_does),
        cmocka_unit_test(the_state_stays_bounded_while_protection_flaps),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
