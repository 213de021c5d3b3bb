/* Baseline files: the built-in ones, which one a CPU gets, and what a site's may move. */
#include "unit/cost_case.h"

#define SITE_HEAD "[baseline]\nname = i7-6700\ncpu = GenuineIntel 6/94/3\n"
#define SITE_RUN(mechanisms) "[run r]\nsource = our lab\nkernel = 6.12\nmechanisms = " mechanisms "\n"

static void assert_same_runs(const BaselineRun *a, const BaselineRun *b) {
    assert_true(streq(a->name, b->name) && streq(a->kernel, b->kernel) && streq(a->source, b->source));
    assert_true(a->mechanisms == b->mechanisms && a->against == b->against && !a->timings && !b->timings);
    assert_int_equal(a->results.count, b->results.count);
    for (size_t i = 0; i < a->results.count; i++) {
        const TestResult *left = &a->results.items[i], *right = &b->results.items[i];
        assert_string_equal(left->test, right->test);
        assert_true(left->class == right->class && left->operation == right->operation);
        assert_true(left->slowdown == right->slowdown);
    }
}

static void assert_same_baselines(const Baseline *a, const Baseline *b) {
    AUTO_FREE char *left = baseline_cpus(a), *right = baseline_cpus(b);

    assert_true(streq(a->name, b->name) && streq(a->like, b->like) && a->is_family == b->is_family);
    assert_string_equal(left, right);
    assert_true(a->prices.count == b->prices.count && a->runs.count == b->runs.count);
    assert_int_equal(a->neighbours.count, b->neighbours.count);
    for (size_t i = 0; i < a->neighbours.count; i++)
        assert_memory_equal(a->neighbours.items[i].numbers, b->neighbours.items[i].numbers,
                            sizeof(NumberRange[3]));
    for (size_t i = 0; i < a->prices.count; i++) {
        const ListedPrice *p = &a->prices.items[i], *q = &b->prices.items[i];
        assert_true(p->mechanism == q->mechanism && p->event == q->event && p->is_assumed == q->is_assumed);
        assert_true(p->cycles.low == q->cycles.low && p->cycles.mid == q->cycles.mid &&
                    p->cycles.high == q->cycles.high);
        assert_string_equal(p->source, q->source);
    }
    for (size_t i = 0; i < a->runs.count; i++)
        assert_same_runs(&a->runs.items[i], &b->runs.items[i]);
}

static void the_built_in_baselines_are_what_their_files_say(void **state) {
    AUTO_BASELINES Baselines built_in = load_shipped_baselines(), read = {0};
    AUTO_STRINGS Strings problems = {0};

    (void)state;
    baselines_load(&read, SOURCE_DIR "/conf/baselines", NULL, &problems);
    assert_string_equal(problems.count > 0 ? problems.items[0] : "", "");
    assert_int_equal(read.count, built_in.count);
    for (size_t i = 0; i < read.count; i++) {
        assert_false(read.items[i].is_built_in);
        assert_same_baselines(&read.items[i], &built_in.items[i]);
        assert_true(!read.items[i].like || baselines_parent(&read, &read.items[i]));
    }
}

static void every_cpu_has_a_baseline_and_is_told_how_near_it_is(void **state) {
    const struct {
        Cpu cpu;
        const char *name;
        Match match;
    } cases[] = {
        {{{VENDOR_INTEL, 6, 158, 9}, ARCHITECTURE_X86, "Intel(R) Core(TM) i7-7700K CPU"},
         "i7-7700K",
         MATCH_MODEL},
        {{{VENDOR_INTEL, 6, 85, 7}, ARCHITECTURE_X86}, "Cascade Lake", MATCH_FAMILY},
        {{{VENDOR_HYGON, 0x18, 0, 1}, ARCHITECTURE_X86}, "Zen 1", MATCH_NEIGHBOUR},
        {{SIGNATURE_ANY, ARCHITECTURE_X86}, "x86", MATCH_NEIGHBOUR},
        {INTEL_CPU(0x3a), "Haswell", MATCH_NEIGHBOUR},
        {INTEL_CPU(0x3c), "Haswell", MATCH_FAMILY},
        {INTEL_CPU(0x55), "Skylake", MATCH_FAMILY},
        {INTEL_CPU(0xa5), "Comet Lake", MATCH_FAMILY},
        {INTEL_CPU(0xb7), "Raptor Lake", MATCH_NEIGHBOUR},
        {INTEL_CPU(0x97), "Alder Lake", MATCH_FAMILY},
        {INTEL_CPU(0xbe), "Gracemont", MATCH_NEIGHBOUR},
        {INTEL_CPU(0xfe), "Alder Lake", MATCH_NEIGHBOUR},
        {AMD_CPU(0x17, 0x08), "Zen 1", MATCH_FAMILY},
        {AMD_CPU(0x17, 0x90), "Zen 2", MATCH_FAMILY},
        {AMD_CPU(0x19, 0x50), "Zen 3", MATCH_FAMILY},
        {AMD_CPU(0x19, 0x61), "Zen 4", MATCH_FAMILY},
        {AMD_CPU(0x1a, 0x44), "Zen 5", MATCH_NEIGHBOUR},
        {AMD_CPU(0x1b, 0x01), "Zen 5", MATCH_NEIGHBOUR},
    };

    (void)state;
    FOREACH_ROW (each, cases) {
        AUTO_CASE Case c = make_case(each->cpu, "6.12", "", SKYLAKE_2020);
        assert_string_equal(c.estimate.baseline->name, each->name);
        assert_string_equal(match_names[c.estimate.match], match_names[each->match]);
        assert_true(desktop_of(&c).mid > 0.03 && !c.estimate.prices.unpriced);
    }
}

static void a_site_result_moves_its_own_cpu_only_and_is_named(void **state) {
    static const char site[] = SITE_HEAD SITE_RUN("pti verw retpolines") "build.git = 20%\n";
    AUTO_CASE Case own = make_case(SKYLAKE_CPU, "6.12", "", SKYLAKE_2020);
    AUTO_CASE Case other = make_case(INTEL_CPU(0x9e), "6.12", "", SKYLAKE_2020);
    const double own_before = own.estimate.workloads[WORKLOAD_BUILD].slowdown.mid;
    const double other_before = other.estimate.workloads[WORKLOAD_BUILD].slowdown.mid;

    (void)state;
    case_add_site(&own, "site.conf", site);
    case_add_site(&other, "site.conf", site);
    assert_true(own.estimate.workloads[WORKLOAD_BUILD].slowdown.mid > own_before + 0.02);
    assert_true(strings_contain(&own.estimate.site_files, "site.conf"));
    assert_true(other.estimate.workloads[WORKLOAD_BUILD].slowdown.mid == other_before);
    assert_int_equal(other.estimate.site_files.count, 0);
}

static void a_pair_of_site_runs_prices_what_nothing_else_can(void **state) {
    AUTO_CASE Case c = make_case(SKYLAKE_CPU, "6.12", "", "brand_new=Mitigation: Moat\n");
    const Range *prices = c.estimate.prices.of[MECHANISM_OTHER].tariff.cycles;

    (void)state;
    /* 500 cycles an entry, and a fifth on all work. */
    case_add_site(&c, "on.conf", SITE_HEAD SITE_RUN("other") "probe.syscall = 740\nprobe.switch = 8000\n");
    assert_true(c.estimate.workloads[WORKLOAD_DESKTOP].open_ended && c.estimate.match == MATCH_FAMILY);
    case_add_site(&c, "off.conf", SITE_HEAD SITE_RUN("none") "probe.syscall = 200\nprobe.switch = 5000\n");
    assert_near(prices[ON_ENTRY].mid, 500, 1e-6);
    assert_near(prices[ON_KERNEL_WORK].mid, 20, 1e-6);
    assert_near(c.estimate.operations[PROBE_SWITCH].slowdown.mid, 0.6, 1e-9);
    assert_false(c.estimate.workloads[WORKLOAD_DESKTOP].open_ended);
    assert_int_equal(c.estimate.workloads[WORKLOAD_DESKTOP].evidence, EVIDENCE_CALIBRATED);
}

static void a_negative_price_counts_as_zero(void **state) {
    AUTO_CASE Case c = make_case(SKYLAKE_CPU, "6.12", "", SKYLAKE_2020);

    (void)state;
    case_add_site(
        &c, "site.conf",
        SITE_HEAD SITE_RUN("pti verw retpolines") "probe.syscall = 180\nprobe.switch = 4000\n" SITE_RUN(
            "none") "probe.syscall = 200\nprobe.switch = 5000\n");
    FOREACH_OPERATION (id)
        assert_true(c.estimate.operations[id].slowdown.mid == 0 &&
                    c.estimate.operations[id].slowdown.low == 0);
    assert_true(desktop_of(&c).mid == 0 && desktop_of(&c).low == 0);
}

static void a_run_that_cannot_be_true_is_named_and_left_out(void **state) {
    static const char *const files[] = {
        SITE_HEAD SITE_RUN("pti verw retpolines") "build.git = 310%\nnetwork.ours = 30%\n",
        SITE_HEAD SITE_RUN("other") "network.ours = 10000%\n",
        SITE_HEAD SITE_RUN("pti verw retpolines") "probe.syscall = 115000\n" SITE_RUN(
            "none") "probe.syscall = 200\n",
        SITE_HEAD SITE_RUN("none") "probe.syscall = 2\n" SITE_RUN(
            "pti verw retpolines") "probe.syscall = 1150\n",
    };

    (void)state;
    FOREACH_ROW (file, files) {
        AUTO_CASE Case c = make_case(SKYLAKE_CPU, "6.12", "", SKYLAKE_2020);
        const double before = desktop_of(&c).mid;
        case_add_site(&c, "site.conf", *file);
        assert_int_equal(c.estimate.left_out.count, 1);
        assert_contains(c.estimate.left_out.items[0], "site.conf: [run r]");
        assert_true(desktop_of(&c).mid == before && c.estimate.site_files.count == 0);
    }
}

static void a_site_may_list_prices_for_its_own_family(void **state) {
    static const char site[] = "[family]\nname = Ours\ncpu = GenuineIntel 6/94\nlike = skylake\n"
                               "[price pti]\nentry = 1000 (900 to 1100)\nsource = our lab\n";
    AUTO_CASE Case own = make_case(SKYLAKE_CPU, "6.12", "", SKYLAKE_2020),
                   other = make_case(ZEN_2_CPU, "6.12", "", SAFE_RET);
    const double other_before = desktop_of(&other).mid;

    (void)state;
    case_add_site(&own, "ours.conf", site);
    case_add_site(&other, "ours.conf", site);
    assert_true(prices_shown_cycles(&own.estimate.prices, MECHANISM_PTI) == 1000);
    assert_true(prices_shown_cycles(&own.estimate.prices, MECHANISM_VERW) == 518);
    assert_true(strings_contain(&own.estimate.site_files, "ours.conf") &&
                desktop_of(&other).mid == other_before);
}

static void a_mistake_in_a_family_is_named(void **state) {
#define FAMILY "[family]\nname = Ours\ncpu = GenuineIntel 6/94\n"
    static const char *const cases[][2] = {
        {FAMILY "[price ptj]\n", "did you mean 'pti'?"},
        {FAMILY "[price pti verw]\n", "for one mechanism"},
        {FAMILY "[price pti]\nentyr = 1 (0 to 2)\n", "did you mean 'entry'?"},
        {FAMILY "[price pti]\nsource = x\nentry = 400\n", "such as 28 (20 to 40)"},
        {FAMILY "[price pti]\nsource = x\nentry = 4 (5 to 6)\n", "such as 28 (20 to 40)"},
        {FAMILY "[price pti]\nentry = 4 (3 to 6)\n", "needs its source"},
        {FAMILY "like = Skylark\n", "there is no family 'Skylark'"},
        {FAMILY SITE_RUN("pti") "operation.verw = 5%\n", "unknown operation"},
        {"[family]\nname = Ours\n", "needs a cpu"},
        {SITE_HEAD "[price pti]\n", "must follow a [family]"},
    };

    FOREACH_ROW (each, cases) {
        AUTO_BASELINES Baselines baselines = {0};
        AUTO_STRINGS Strings problems = {0};
        scratch_write(*state, "site.conf", (*each)[0], 0644);
        baselines_load(&baselines, NULL, *state, &problems);
        assert_contains(problems.count > 0 ? problems.items[0] : "", (*each)[1]);
    }
}

static void a_folder_in_place_of_the_shipped_ones_keeps_the_families(void **state) {
    AUTO_CASE Case c = make_case(ZEN_2_CPU, "6.12", "", SAFE_RET);
    AUTO_STRINGS Strings problems = {0};

    scratch_write(*state, "one.conf", SITE_HEAD SITE_RUN("pti verw") "build.ours = 10%\n", 0644);
    baselines_clear(&c.baselines);
    baselines_load(&c.baselines, *state, NULL, &problems);
    case_estimate(&c);
    assert_int_equal(problems.count, 0);
    assert_string_equal(c.estimate.baseline->name, "Zen 2");
    assert_true(c.estimate.workloads[WORKLOAD_BUILD].slowdown.mid > 0.2 && isnan(desktop_of(&c).mid));
}

static void an_export_loads_again_with_all_its_probes(void **state) {
    AUTO_CASE Case c = make_case(SKYLAKE_CPU, "6.12", "", SKYLAKE_2020);
    Round round = make_round(c.machine, 1200);

    (void)state;
    round.cores[0].timings.cycles[PROBE_TCP] = 20000;
    case_take_round(&c, &round);

    AUTO_FREE char *text = baseline_export(&c.machine->snapshot.cpu, &c.rounds);
    case_add_site(&c, "site.conf", text);
    const Timings *timings = c.baselines.items[c.baselines.count - 1].runs.items[0].timings;
    assert_true(timings->cycles[PROBE_SYSCALL] == 1200 && timings->cycles[PROBE_TCP] == 20000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_built_in_baselines_are_what_their_files_say),
        cmocka_unit_test(every_cpu_has_a_baseline_and_is_told_how_near_it_is),
        cmocka_unit_test(a_site_result_moves_its_own_cpu_only_and_is_named),
        cmocka_unit_test(a_pair_of_site_runs_prices_what_nothing_else_can),
        cmocka_unit_test(a_negative_price_counts_as_zero),
        cmocka_unit_test(a_run_that_cannot_be_true_is_named_and_left_out),
        cmocka_unit_test(a_site_may_list_prices_for_its_own_family),
        scratch_test(a_mistake_in_a_family_is_named),
        scratch_test(a_folder_in_place_of_the_shipped_ones_keeps_the_families),
        cmocka_unit_test(an_export_loads_again_with_all_its_probes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
