/* The parts of mitaudit-probe that do not depend on timing. */
#include "probes/catalog.h"
#include "probes/cores.h"
#include "probes/gate.h"
#include "unit/fixtures.h"

static void the_best_rate_is_a_cluster_not_a_spike(void **state) {
    double values[204] = {5.2, 9.7, 4.4, 6.1};

    (void)state;
    for (size_t i = 4; i < ELEMENTS(values); i++)
        values[i] = i % 5 == 0 ? 3.93 : 2 + (double)i / 1000;
    assert_true(best_ipc(values, ELEMENTS(values)) == 3.93);
    assert_true(best_ipc(values, 5) == 0);
}

static size_t kinds_of(const char *machine, size_t cpus, CoreKind *kinds) {
    AUTO_FREE char *sysfs = string_format(SOURCE_DIR "/tests/hosts/%s/sys", machine);
    cpu_set_t allowed;

    CPU_ZERO(&allowed);
    while (cpus-- > 0)
        CPU_SET(cpus, &allowed);
    return core_kinds_read(sysfs, &allowed, kinds);
}

static void core_types_come_from_the_kernels_lists(void **state) {
    CoreKind kinds[CORE_KIND_LIMIT];

    (void)state;
    assert_int_equal(kinds_of("cores-hybrid", 32, kinds), 2);
    assert_string_equal(kinds[1].name, "efficiency");
    assert_int_equal(CPU_COUNT(&kinds[0].cpus), 16);
    assert_int_equal(cpu_after(&kinds[0].cpus, 7), 24);
    assert_int_equal(cpu_after(&kinds[1].cpus, 23), 8);

    assert_int_equal(kinds_of("cores-hybrid", 4, kinds), 1);
    assert_string_equal(kinds[0].name, "performance");

    assert_int_equal(kinds_of("cores-big-little", 2, kinds), 2);
    assert_int_equal(cpu_after(&kinds[0].cpus, -1), 1);

    assert_int_equal(kinds_of("skylake", 2, kinds), 1);
    assert_string_equal(kinds[0].name, "uniform");
}

static void the_daemon_knows_every_probe(void **state) {
    (void)state;
    assert_int_equal(PROBE_TOTAL, PROBE_COUNT);
    FOREACH_ROW (probe, probes)
        assert_int_not_equal(probe_by_name(probe->name), PROBE_COUNT);
}

static void what_would_crash_or_is_not_wanted_is_skipped(void **state) {
    static const struct {
        Abilities abilities;
        const char *skipped;
    } cases[] = {
        {{.avx2 = true, .rdrand = true, .may_opt_in = true}, ""},
        {{.shadow_stack = true, .avx2 = true, .rdrand = true, .may_opt_in = true},
         "retpoline rsb_fill safe_ret"},
        {{.may_opt_in = true}, "gather rdrand"},
        {{.avx2 = true, .rdrand = true}, "call_stibp switch_ibpb"},
    };

    (void)state;
    FOREACH_ROW (each, cases)
        FOREACH_ROW (probe, probes)
            if (probe->run)
                assert_int_equal(probe_obstacle(probe, &each->abilities) != NULL,
                                 has_word(each->skipped, probe->name));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_rate_is_a_cluster_not_a_spike),
        cmocka_unit_test(core_types_come_from_the_kernels_lists),
        cmocka_unit_test(the_daemon_knows_every_probe),
        cmocka_unit_test(what_would_crash_or_is_not_wanted_is_skipped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
