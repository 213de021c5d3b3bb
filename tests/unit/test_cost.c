/* What probe timings do to the estimate, and when they show a step. */
#include <math.h>

#include "unit/fixtures.h"

#define WITH_IBRS                                                                                        \
    "meltdown=Mitigation: PTI\nmds=Mitigation: Clear CPU buffers; SMT disabled\nspectre_v2=Mitigation: " \
    "IBRS; IBPB: conditional\n"

static void estimate_with(const Assessment *machine, const Round *round, WorkloadCost *ret_desktop,
                          Prices *ret_prices) {
    AUTO_BASELINES Baselines baselines = load_shipped_baselines();
    CLEANUP(rounds_clear) Rounds rounds = {0};
    AUTO_ESTIMATE Estimate estimate;

    if (round)
        rounds_add(&rounds, round);
    estimate_make(machine, &baselines, &rounds, &estimate);
    *ret_desktop = estimate.workloads[WORKLOAD_DESKTOP];
    *ret_prices = estimate.prices;
}

static void other_timings_give_another_calibrated_estimate(void **state) {
    AUTO_ASSESSMENT Assessment machine = make_assessment("6.1", "", SKYLAKE_2020);
    Round round = make_round(&machine, 2000);
    WorkloadCost modelled, cheap, dear;
    Prices prices;

    (void)state;
    estimate_with(&machine, NULL, &modelled, &prices);
    round.cores[0].timings.cycles[PROBE_VERW] = 200;
    estimate_with(&machine, &round, &cheap, &prices);
    round.cores[0].timings.cycles[PROBE_VERW] = 900;
    estimate_with(&machine, &round, &dear, &prices);

    assert_int_equal(modelled.evidence, EVIDENCE_MODELLED);
    assert_int_equal(cheap.evidence, EVIDENCE_CALIBRATED);
    assert_int_equal(prices.of[MECHANISM_VERW].origin, ORIGIN_PROBE);
    assert_true(cheap.slowdown.mid < modelled.slowdown.mid - 0.01 &&
                dear.slowdown.mid > modelled.slowdown.mid + 0.01);
}

static void prices_must_fit_inside_the_system_call(void **state) {
    AUTO_ASSESSMENT Assessment machine = make_assessment("6.1", "", SKYLAKE_2020);
    const Round fast = make_round(&machine, 370), slow = make_round(&machine, 9000);
    WorkloadCost modelled, bounded, burdened;
    Prices prices;

    (void)state;
    estimate_with(&machine, NULL, &modelled, &prices);
    estimate_with(&machine, &fast, &bounded, &prices);
    assert_true(prices.bounded &&
                fabs(prices.of[MECHANISM_PTI].cycles + prices.of[MECHANISM_VERW].cycles - 300) < 0.01);
    assert_int_equal(bounded.evidence, EVIDENCE_CALIBRATED);

    /* An audit rule that makes every call slow is not a mitigation. */
    estimate_with(&machine, &slow, &burdened, &prices);
    assert_true(burdened.slowdown.mid == modelled.slowdown.mid);
    assert_true(prices_share(&prices, PROBE_SYSCALL, 9000) < 0.25);
}

static void noisy_and_foreign_rounds_do_not_count(void **state) {
    AUTO_ASSESSMENT Assessment now = make_assessment("6.1", "", SKYLAKE_2020),
                               earlier = make_assessment("5.10", "", SKYLAKE_2020);
    const Round noisy = make_round(&now, NAN), foreign = make_round(&earlier, 370);
    WorkloadCost cost;
    Prices prices;

    (void)state;
    estimate_with(&now, &noisy, &cost, &prices);
    assert_int_equal(cost.evidence, EVIDENCE_MODELLED);
    estimate_with(&now, &foreign, &cost, &prices);
    assert_int_equal(cost.evidence, EVIDENCE_MODELLED);
}

static void each_kind_of_core_keeps_its_own_reference(void **state) {
    AUTO_ASSESSMENT Assessment machine = make_assessment("6.1", "", SKYLAKE_2020);
    CLEANUP(rounds_clear) Rounds rounds = {0};
    Round round = make_round(&machine, 300);
    Timings timings;

    (void)state;
    round.core_count = 2;
    round.cores[1] = make_round(&machine, 500).cores[0];
    STRING_SET(round.cores[0].kind, "performance");
    STRING_SET(round.cores[1].kind, "efficiency");
    round.cores[0].best_ipc = 5.9;
    rounds_add(&rounds, &round);
    round.cores[0].best_ipc = 3;
    rounds_add(&rounds, &round);

    AUTO_FREE char *request = rounds_request(&rounds);
    assert_string_equal(request, "performance 5.900\nefficiency 4.000\n");
    assert_int_equal(rounds_timings(&rounds, &round.setup, &timings), 2);
    assert_true(timings.cycles[PROBE_SYSCALL] == 400);
}

typedef struct Scenario {
    const char *name;
    const char *kernel_after;
    double after_cycles[3];
    const char *sandbox_after;
    double compute_after;
    size_t expected;
} Scenario;

static void a_step_is_reported_once_and_only_if_real(void **state) {
    static const Scenario scenarios[] = {
        {"an update that costs", "6.1", {1500, 1510, 1490}, "seccomp off", 400, 1},
        {"an update that saves", "6.1", {700, 705, 710}, "seccomp off", 400, 1},
        {"within what a reboot moves", "6.1", {1040, 1041, 1042}, "seccomp off", 400, 0},
        {"noise", "6.1", {1010, 1500, 1900}, "seccomp off", 400, 0},
        {"no update", "5.10", {1500, 1510, 1490}, "seccomp off", 400, 0},
        {"another sandbox", "6.1", {1500, 1510, 1490}, "seccomp on", 400, 0},
        {"the control moved too", "6.1", {1500, 1510, 1490}, "seccomp off", 600, 0},
    };

    (void)state;
    FOREACH_ROW (scenario, scenarios) {
        AUTO_ASSESSMENT Assessment before = make_assessment("5.10", "", SKYLAKE_2020);
        AUTO_ASSESSMENT Assessment after = make_assessment(
            scenario->kernel_after, "", streq(scenario->kernel_after, "5.10") ? SKYLAKE_2020 : WITH_IBRS);
        CLEANUP(auditor_clear) Auditor auditor = {0};

        for (int i = 0; i < 40; i++) {
            const Round round = make_round(&before, 1000 + i % 3 * 5);
            auditor_take_round(&auditor, &round);
        }
        for (int i = 0; i < 40; i++) {
            Round round = make_round(&after, scenario->after_cycles[i % 3]);
            STRING_SET(round.sandbox, scenario->sandbox_after);
            round.cores[0].timings.cycles[PROBE_COMPUTE] = scenario->compute_after;
            auditor_take_round(&auditor, &round);
            if (auditor.state.owed.count != (i < 2 ? 0 : scenario->expected))
                fail_msg("%s: %zu entries after round %d", scenario->name, auditor.state.owed.count, i + 1);
        }
        if (scenario != scenarios)
            continue;
        const char *message = entry_get(auditor.state.owed.items, "MESSAGE");
        assert_non_null(strstr(message, "empty system call 1005 to 1500 cycles (+49%)"));
        assert_non_null(
            strstr(message, "ibrs switched on, retpolines switched off, with kernel 5.10 to 6.1"));
    }
}

static void a_step_that_only_microcode_explains_is_put_down_to_it(void **state) {
    AUTO_ASSESSMENT Assessment machine = make_assessment("6.1", "", SKYLAKE_2020);
    CLEANUP(auditor_clear) Auditor auditor = {0};

    (void)state;
    for (int i = 0; i < 6; i++) {
        machine.snapshot.cpu.microcode = i < 3 ? 0xf0 : 0xf4;
        const Round round = make_round(&machine, i < 3 ? 1000 : 1300);
        auditor_take_round(&auditor, &round);
    }
    assert_string_equal(auditor.state.cost_change.cause,
                        "no mitigation that the kernel reports, with microcode 0xf0 to 0xf4");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_timings_give_another_calibrated_estimate),
        cmocka_unit_test(prices_must_fit_inside_the_system_call),
        cmocka_unit_test(noisy_and_foreign_rounds_do_not_count),
        cmocka_unit_test(each_kind_of_core_keeps_its_own_reference),
        cmocka_unit_test(a_step_is_reported_once_and_only_if_real),
        cmocka_unit_test(a_step_that_only_microcode_explains_is_put_down_to_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
