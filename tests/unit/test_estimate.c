/* The model, against published results and against what must hold by its physics. */
#include "unit/cost_case.h"

static void an_operation_costs_its_counts_times_the_prices(void **state) {
    AUTO_CASE Case c = make_case(SKYLAKE_CPU, "6.12", "", PTI_AND_VERW);

    (void)state;
    assert_near(c.estimate.operations[PROBE_SYSCALL].slowdown.mid, (382 + 518) / 250.0, 1e-9);
    assert_near(c.estimate.operations[PROBE_TCP].slowdown.mid, 4 * (382 + 518) / 12500.0, 1e-9);
    FOREACH_OPERATION (id) {
        const Range range = c.estimate.operations[id].slowdown;
        assert_true(0 < range.low && range.low < range.mid && range.mid < range.high);
    }
}

static void every_kernel_has_counts_for_every_operation(void **state) {
    static const char *const kernels[] = {"", "3.10", "4.19", "5.15", "6.1", "6.8", "7.3"};

    (void)state;
    FOREACH_ROW (kernel, kernels)
        FOREACH_OPERATION (id) {
            const Counts counts = counts_of_operation(id, kernel_version(*kernel));
            const double cycles_a_return = counts_kernel_cycles(&counts) / counts.of[ON_RETURN];
            assert_true(counts.of[ON_ENTRY] >= 1 && cycles_a_return > 10 && cycles_a_return < 60);
        }
    assert_true(counts_of_operation(PROBE_TCP, kernel_version("4.19")).of[ON_INDIRECT] >
                3 * counts_of_operation(PROBE_TCP, kernel_version("6.12")).of[ON_INDIRECT]);
}

/* https://github.com/tmthang86/fixbolt: 160% for getpid, and 127 to 140% over loopback. */
static void safe_ret_stretches_all_kernel_time(void **state) {
    AUTO_CASE Case c = make_case(ZEN_2_CPU, "7.0", "", RETPOLINES SAFE_RET RETURN_THUNK);

    (void)state;
    assert_near(c.estimate.operations[PROBE_SYSCALL].slowdown.mid, 1.60, 0.3);
    assert_near(c.estimate.operations[PROBE_TCP].slowdown.mid, 1.40, 0.3);
    assert_true(c.estimate.workloads[WORKLOAD_NETWORK].slowdown.mid > 1.40 / 2);
    assert_true(c.estimate.workloads[WORKLOAD_COMPUTE].slowdown.mid < 0.02);
}

/* https://github.com/ClangBuiltLinux/linux/issues/1708 */
static void ibpb_on_entry_is_the_dearest_setting(void **state) {
    const Cpu cpus[] = {AMD_CPU(0x15, 1), AMD_CPU(0x17, 8), ZEN_2_CPU};

    (void)state;
    FOREACH_ROW (cpu, cpus)
        FOREACH_WORKLOAD (workload)
            assert_true(slowdown_of(*cpu, "", RETPOLINES "retbleed=Mitigation: IBPB\n", workload) >
                        slowdown_of(*cpu, "", RETPOLINES SAFE_RET RETURN_THUNK, workload));
}

/* UnixBench on a Ryzen 5600G, in https://github.com/comsec-group/inception */
static void from_zen_3_on_the_code_after_the_barrier_is_no_slower(void **state) {
    const Cpu cpus[] = {ZEN_3_CPU, AMD_CPU(0x19, 0x61)};

    (void)state;
    FOREACH_ROW (cpu, cpus) {
        AUTO_CASE Case c = make_case(*cpu, "6.2", "", "retbleed=Mitigation: IBPB\n");
        assert_near(c.estimate.operations[PROBE_PROCESS].slowdown.mid, 0.07, 0.02);
    }
}

/* https://github.com/ublue-os/bazzite/issues/1633 */
static void the_return_thunk_has_a_figure_and_safe_ret_includes_it(void **state) {
    AUTO_CASE Case both = make_case(ZEN_2_CPU, "6.12", "", RETPOLINES SAFE_RET RETURN_THUNK);

    (void)state;
    assert_true(slowdown_of(ZEN_2_CPU, "", RETPOLINES RETURN_THUNK, WORKLOAD_DESKTOP) >
                slowdown_of(ZEN_2_CPU, "", RETPOLINES, WORKLOAD_DESKTOP) + 0.01);
    assert_true(both.estimate.desktop_share[MECHANISM_RETURN_THUNK] > 0.01);
    assert_near(desktop_of(&both).mid, slowdown_of(ZEN_2_CPU, "", RETPOLINES SAFE_RET, WORKLOAD_DESKTOP),
                1e-9);
}

/* The cover letter of call depth tracking has hackbench at 18, 31 and 43%, and a build at 3.8, 6.3 and 10.4%.
 */
static void legacy_ibrs_about_doubles_the_cost_of_skylake(void **state) {
    static const Workload workloads[] = {WORKLOAD_DESKTOP, WORKLOAD_PROCESS, WORKLOAD_NETWORK,
                                         WORKLOAD_BUILD};

    (void)state;
    FOREACH_ROW (workload, workloads) {
        const double plain = slowdown_of(SKYLAKE_CPU, "", SKYLAKE_2020, *workload);
        const double stuffed =
            slowdown_of(SKYLAKE_CPU, "", SKYLAKE_2020 "retbleed=Mitigation: Stuffing\n", *workload);
        const double ibrs =
            slowdown_of(SKYLAKE_CPU, "", PTI_AND_VERW "spectre_v2=Mitigation: IBRS\n", *workload);
        assert_true(plain < stuffed && stuffed < ibrs);
        assert_near(ibrs / plain, 2.2, 0.4);
    }
}

/* https://github.com/anthraxx/linux-hardened/issues/27 */
static void forced_isolation_runs_and_costs(void **state) {
    const double without =
        slowdown_of(INTEL_CPU(0xb7), "", EIBRS "meltdown=Not affected\n", WORKLOAD_DESKTOP);
    Cpu flagged = INTEL_CPU(0xb7);

    (void)state;
    cpu_note_flag(&flagged, "pti", TRISTATE_YES);
    assert_true(slowdown_of(INTEL_CPU(0xb7), "pti=on", EIBRS "meltdown=Not affected\n", WORKLOAD_DESKTOP) >
                without + 0.01);
    assert_true(slowdown_of(flagged, "", EIBRS "meltdown=Not affected\n", WORKLOAD_DESKTOP) > without + 0.01);
    assert_true(slowdown_of(INTEL_CPU(0xb7), "pti=auto", EIBRS "meltdown=Not affected\n", WORKLOAD_DESKTOP) ==
                without);
}

/* https://github.com/llvm/llvm-project/issues/70259 */
static void gathers_have_a_cost_apart_from_the_rest(void **state) {
    AUTO_CASE Case c =
        make_case(SKYLAKE_CPU, "6.12", "", SKYLAKE_2020 "gather_data_sampling=Mitigation: Microcode\n");
    Round round = make_round(c.machine, 2000);

    (void)state;
    assert_true(desktop_of(&c).mid == slowdown_of(SKYLAKE_CPU, "", SKYLAKE_2020, WORKLOAD_DESKTOP));
    assert_near(estimate_instruction(&c.estimate, MECHANISM_GDS).slowdown.mid, 2.04, 1e-9);
    round.cores[0].timings.cycles[PROBE_LOADS] = 8;
    round.cores[0].timings.cycles[PROBE_GATHER] = 48;
    case_take_round(&c, &round);
    assert_near(estimate_instruction(&c.estimate, MECHANISM_GDS).slowdown.mid, 5, 1e-9);
    assert_false(c.estimate.workloads[WORKLOAD_COMPUTE].open_ended);
}

static void an_attempted_verw_costs_only_where_it_clears(void **state) {
    static const char mds[] = "mds=Vulnerable: Clear CPU buffers attempted, no microcode; SMT vulnerable\n";
    static const char tsa[] = "tsa=Vulnerable: Clear CPU buffers attempted, no microcode\n";
    Cpu intel_guest = SKYLAKE_CPU, amd_guest = ZEN_3_CPU;

    (void)state;
    intel_guest.hypervisor = amd_guest.hypervisor = true;
    AUTO_CASE Case bare = make_case(ZEN_3_CPU, "6.12", "", tsa), newer = make_case(amd_guest, "7.3", "", tsa);
    assert_true(slowdown_of(intel_guest, "", mds, WORKLOAD_NETWORK) >
                10 * slowdown_of(SKYLAKE_CPU, "", mds, WORKLOAD_NETWORK));
    assert_true(slowdown_of(amd_guest, "", tsa, WORKLOAD_NETWORK) > 0.1);
    assert_true(bare.machine->mechanisms == 0 && newer.machine->mechanisms == 0);
}

static void guests_and_a_credited_barrier_cost_nothing(void **state) {
    AUTO_CASE Case c = make_case(AMD_CPU(0x1a, 0x44), "7.3", "",
                                 "vmscape=Mitigation: IBPB before exit to userspace\n"
                                 "spec_rstack_overflow=Mitigation: IBPB on context switch\n");

    (void)state;
    assert_true(c.machine->mechanisms == MECHANISM_BIT(MECHANISM_GUESTS));
    assert_true(desktop_of(&c).high == 0 && c.estimate.not_included.count == 0);
}

static void only_what_may_be_large_leaves_the_figure_open(void **state) {
    const struct {
        Cpu cpu;
        const char *lines;
        const char *missing;
    } cases[] = {
        {INTEL_CPU(0xb7), EIBRS "reg_file_data_sampling=Mitigation: Clear Register File\n", ""},
        {ZEN_3_CPU, RETPOLINES SAFE_RET "tsa=Mitigation: Clear CPU buffers\n", ""},
        {INTEL_CPU(0xa7),
         "indirect_target_selection=Mitigation: Aligned branch/return thunks\nsrbds=Mitigation: Microcode\n",
         ""},
        {SKYLAKE_CPU, RETPOLINES, "stibp_always"},
        {ZEN_3_CPU, "spec_store_bypass=Mitigation: Speculative Store Bypass disabled\n", "ssbd_always"},
        {ZEN_3_CPU, SAFE_RET "brand_new=Mitigation: Moat\n", "brand_new"},
    };

    (void)state;
    FOREACH_ROW (each, cases) {
        AUTO_CASE Case c = make_case(each->cpu, "6.12", "", each->lines);
        AUTO_FREE char *missing = strings_join(&c.estimate.not_included, " ");
        assert_string_equal(missing, each->missing);
        assert_int_equal(c.estimate.workloads[WORKLOAD_DESKTOP].open_ended, missing[0] != '\0');
        assert_int_equal(c.estimate.operations[PROBE_READ].open_ended, missing[0] != '\0');
    }
}

static void smt_is_charged_only_if_a_mitigation_switched_it_off(void **state) {
    static const struct {
        const char *cmdline;
        bool charged;
    } cases[] = {{"", false}, {"nosmt", false}, {"mitigations=auto,nosmt", true}, {"mds=full,nosmt", true}};
    const double with_smt = slowdown_of(SKYLAKE_CPU, "", SKYLAKE_2020, WORKLOAD_BUILD);
    Cpu cpu = SKYLAKE_CPU;

    (void)state;
    cpu.smt = TRISTATE_NO;
    STRING_SET(cpu.smt_control, "off");
    FOREACH_ROW (each, cases) {
        AUTO_CASE Case c = make_case(cpu, "6.12", each->cmdline, SKYLAKE_2020);
        const double build = c.estimate.workloads[WORKLOAD_BUILD].slowdown.mid;
        assert_true(c.estimate.smt_off[WORKLOAD_BUILD].mid > 0.05);
        assert_true(each->charged ? build > with_smt + 0.05 : build == with_smt);
    }
}

static void each_published_cpu_gives_back_its_pages(void **state) {
    AUTO_BASELINES Baselines baselines = load_shipped_baselines();
    size_t checked = 0;

    (void)state;
    FOREACH (baseline, &baselines)
        FOREACH (run, &baseline->runs) {
            if (baseline->is_family)
                break;
            Cpu cpu = {baseline->cpu, ARCHITECTURE_X86};
            STRING_SET(cpu.name, baseline->name);
            AUTO_CASE Case c = make_case(cpu, run->kernel, "", SKYLAKE_2020);
            c.machine->mechanisms = run->mechanisms;
            case_estimate(&c);
            FOREACH (page, &c.estimate.pages)
                if (page->run == run) {
                    /* A test that is on two of its pages stands at their mean. */
                    assert_near(page->estimate, run_slowdown(run, WORKLOAD_COUNT), 0.01);
                    checked += page->same_mechanisms;
                }
            if (streq(run->name, DESKTOP_PAGE))
                assert_int_equal(c.estimate.workloads[WORKLOAD_DESKTOP].evidence, EVIDENCE_PUBLISHED);
        }
    assert_int_equal(checked, 11);
}

static void another_state_keeps_what_was_learnt_here(void **state) {
    AUTO_CASE Case c = make_case(SKYLAKE_CPU, "6.12", "", SKYLAKE_2020);
    AUTO_ASSESSMENT Assessment less = make_assessment("6.12", "nopti", "mds=Mitigation: Clear CPU buffers\n");
    const Round fast = make_round(c.machine, 370);
    AUTO_ESTIMATE Estimate same, other;

    (void)state;
    case_take_round(&c, &fast);
    estimate_other_state(&c.estimate, c.machine, &c.baselines, &same);
    estimate_other_state(&c.estimate, &less, &c.baselines, &other);
    assert_true(same.workloads[WORKLOAD_DESKTOP].slowdown.mid == desktop_of(&c).mid);
    assert_true(other.workloads[WORKLOAD_DESKTOP].slowdown.mid < desktop_of(&c).mid);
    assert_near(other.operation_cycles[PROBE_SYSCALL],
                370 - prices_shown_cycles(&c.estimate.prices, MECHANISM_PTI), 0.01);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_operation_costs_its_counts_times_the_prices),
        cmocka_unit_test(every_kernel_has_counts_for_every_operation),
        cmocka_unit_test(safe_ret_stretches_all_kernel_time),
        cmocka_unit_test(ibpb_on_entry_is_the_dearest_setting),
        cmocka_unit_test(from_zen_3_on_the_code_after_the_barrier_is_no_slower),
        cmocka_unit_test(the_return_thunk_has_a_figure_and_safe_ret_includes_it),
        cmocka_unit_test(legacy_ibrs_about_doubles_the_cost_of_skylake),
        cmocka_unit_test(forced_isolation_runs_and_costs),
        cmocka_unit_test(gathers_have_a_cost_apart_from_the_rest),
        cmocka_unit_test(an_attempted_verw_costs_only_where_it_clears),
        cmocka_unit_test(guests_and_a_credited_barrier_cost_nothing),
        cmocka_unit_test(only_what_may_be_large_leaves_the_figure_open),
        cmocka_unit_test(smt_is_charged_only_if_a_mitigation_switched_it_off),
        cmocka_unit_test(each_published_cpu_gives_back_its_pages),
        cmocka_unit_test(another_state_keeps_what_was_learnt_here),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
