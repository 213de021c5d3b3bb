/* Machines captured in QEMU, in tests/hosts, against what the verbs must say of them. */
#include "unit/verbs.h"

#define HOSTS SOURCE_DIR "/tests/hosts/"

/* The values are model-labelled, from the captured lines and the kernel's documentation. */
static const struct {
    const char *words;
    int status;
    const char *values[8][2];
} replays[] = {
    {"status --root " HOSTS "skylake",
     0,
     {{"host.kernel", "6.12.122+deb12-cloud-amd64"},
      {"cpu.model", "94"},
      {"vulnerabilities.meltdown.technique", "PTI"},
      {"vulnerabilities.spectre_v2.verdict", "mitigated"},
      {"vulnerabilities.mds.verdict", "vulnerable"},
      {"vulnerabilities.tsa.verdict", "not-affected"},
      {"findings.1.kind", "microcode"},
      {"parameters", "[]"}}},
    {"status --root " HOSTS "skylake-off",
     0,
     {{"vulnerabilities.meltdown.verdict", "vulnerable"},
      {"vulnerabilities.l1tf.verdict", "mitigated"},
      {"parameters.0.name", "mitigations"},
      {"parameters.0.effect", "applied"},
      {"findings.0.remedy", "parameter"},
      {"mechanisms", "[]"}}},
    {"check --root " HOSTS "skylake", 1, {{"state", "WARNING"}}},
    {"check --root " HOSTS "skylake-off", 2, {{"state", "CRITICAL"}}},
    {"cost --root " HOSTS "skylake", 0, {{"baseline.name", "Skylake"}, {"mechanisms.pti.included", "true"}}},
    {"cost --root " HOSTS "skylake-off", 0, {{"workloads.desktop.slowdown", "0.0000"}}},
    {"diff " HOSTS "skylake-older " HOSTS "skylake", 0, {{"changes", "[]"}}},
    {"diff " HOSTS "skylake " HOSTS "skylake-off",
     1,
     {{"severity", "critical"},
      {"causes.0", "cmdline"},
      {"changes.0.name", "mds"},
      {"changes.1.name", "meltdown"},
      {"changes.1.kind", "weakened"}}},
    {"diff " HOSTS "skylake-off " HOSTS "skylake", 1, {{"changes.1.kind", "strengthened"}}},
};

static void captured_machines_get_the_expected_answers(void **state) {
    FOREACH_ROW (replay, replays) {
        const int status = verb(*state, "%s --json", replay->words);
        if (status != replay->status)
            fail_msg("%s: exit status %d: %s", replay->words, status, printed());
        FOREACH_ROW (value, replay->values)
            if ((*value)[0] && !streq(printed_at((*value)[0]), (*value)[1]))
                fail_msg("%s: %s is %s", replay->words, (*value)[0],
                         or_else(printed_at((*value)[0]), "missing"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(captured_machines_get_the_expected_answers)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
