/* Laws that hold for any snapshot, tried on seeded random ones. */
#include <sys/param.h>

#include "unit/fixtures.h"

#define CASES 2000
#define PICK(seed, array) ((array)[next_random(seed) % ELEMENTS(array)])

static const char *random_phrase(uint64_t *seed, const char *name) {
    const Flaw *own = knowledge_flaw(shipped_knowledge(), name);
    const Flaw *file =
        own && own->phrases.count > 0 && next_random(seed) % 3 ? own : shipped_knowledge()->common;

    return file->phrases.items[next_random(seed) % file->phrases.count].heading.name;
}

static const char *random_parameter(uint64_t *seed) {
    const Knowledge *knowledge = shipped_knowledge();

    return knowledge->parameters.items[next_random(seed) % knowledge->parameters.count]->heading.name;
}

static Assessment random_machine(uint64_t *seed) {
    static const char *const files[] = {"spectre_v1", "spectre_v2",           "l1tf", "itlb_multihit", "mds",
                                        "retbleed",   "spec_rstack_overflow", "new"};
    static const char *const openings[] = {
        "Mitigation: ", "Vulnerable: ", "KVM: Mitigation: ", "KVM: Vulnerable", "Not affected",
        "Unknown: ",    "\"\\"};
    static const char *const joints[] = {", ", "; ", " ", ": "}, *const kernels[] = {"", "5.4.0", "6.1.0",
                                                                                     "6.18.2"};
    static const char *const values[] = {"", "=", "=off", "=on", "=auto,nosmt", "=\"off\"", "=vmexit", " --"};
    AUTO_TEXT Text lines = {0}, cmdline = {0};

    FOREACH_ROW (file, files) {
        if (next_random(seed) % 5 == 0)
            continue;
        text_add(&lines, "%s=%s", *file, PICK(seed, openings));
        for (uint64_t count = next_random(seed) % 5; count > 0; count--)
            text_add(&lines, "%s%s", random_phrase(seed, *file), PICK(seed, joints));
        text_add(&lines, "\n");
    }
    for (uint64_t count = next_random(seed) % 5; count > 0; count--)
        text_add(&cmdline, "%s%s ", random_parameter(seed), PICK(seed, values));
    return make_assessment(PICK(seed, kernels), text_string(&cmdline), text_string(&lines));
}

static void a_snapshot_equals_itself_after_saving(void **state) {
    (void)state;
    for (uint64_t number = 1, seed = 1; number <= CASES; number++) {
        AUTO_ASSESSMENT Assessment original = random_machine(&seed);
        Snapshot stored = {0};
        AUTO_JSON Json *saved = json_new_document(), *parsed = NULL, *again = json_new_document();
        AUTO_DIFF Diff with_itself = {0}, with_loaded = {0};
        Error error;

        assessment_to_json(&original, saved);
        const char *text = json_compact(saved);
        assert_int_equal(json_parse(text, strlen(text), &parsed, &error), 0);
        assert_int_equal(snapshot_from_json(parsed, &stored, &error), 0);
        AUTO_ASSESSMENT Assessment loaded = assess(shipped_knowledge(), &stored, &original);
        assessment_to_json(&loaded, again);
        assert_string_equal(json_compact(again), text);

        assessments_compare(&original, &original, &with_itself);
        assessments_compare(&original, &loaded, &with_loaded);
        if (with_itself.changes.count + with_itself.causes.count + with_loaded.changes.count +
                with_loaded.causes.count >
            0)
            fail_msg("this differs from itself: %s", text);
    }
}

/* Each line is put together from steps, strongest first. A change that lowers one part and raises another
 * is rightly a weakening both ways, so here parts only fall. */
static const struct {
    const char *flaw;
    const char *ladders[4][3];
} lines[] = {
    {"spectre_v2",
     {{"Mitigation: Retpolines", "Vulnerable: LFENCE", "Vulnerable"},
      {"; IBPB: always-on", "; IBPB: conditional", "; IBPB: disabled"},
      {"; STIBP: forced", "; STIBP: conditional", "; STIBP: disabled"},
      {"; BHI: BHI_DIS_S", "; BHI: Vulnerable, KVM: SW loop", "; BHI: Vulnerable"}}},
    {"mds",
     {{"Mitigation: Clear CPU buffers", "Vulnerable: Clear CPU buffers attempted, no microcode",
       "Vulnerable"},
      {"; SMT disabled", "; SMT enabled with STIBP protection", "; SMT vulnerable"}}},
    {"l1tf",
     {{"Mitigation: PTE Inversion; VMX: cache flushes",
       "Mitigation: PTE Inversion; VMX: conditional cache flushes",
       "Mitigation: PTE Inversion; VMX: vulnerable"}}},
    {"spec_rstack_overflow",
     {{"Mitigation: Safe RET", "Vulnerable: Safe RET, no microcode", "Vulnerable: No microcode"}}},
    {"tsa", {{"Mitigation: Clear CPU buffers", "Mitigation: Clear CPU buffers: VM", "Vulnerable"}}},
};

static void a_weakening_reversed_is_never_a_weakening(void **state) {
    const Circumstances steady = {false, TRISTATE_YES, TRISTATE_YES};

    (void)state;
    for (uint64_t number = 1, seed = 7; number <= CASES; number++) {
        const __typeof__(lines[0]) *line = &PICK(&seed, lines);
        AUTO_TEXT Text strong = {0}, weak = {0};

        for (size_t i = 0; i < ELEMENTS(line->ladders) && line->ladders[i][0]; i++) {
            const uint64_t a = next_random(&seed) % 3, b = next_random(&seed) % 3;
            text_add(&strong, "%s", line->ladders[i][MIN(a, b)]);
            text_add(&weak, "%s", line->ladders[i][MAX(a, b)]);
        }
        AUTO_STATUS Status before = parse_line(line->flaw, strong.data);
        AUTO_STATUS Status after = parse_line(line->flaw, weak.data);
        const bool same = streq(strong.data, weak.data);
        if (transition_kind(&before, &after, &steady, NULL) != (same ? KIND_REWORDED : KIND_WEAKENED) ||
            transition_kind(&after, &before, &steady, NULL) != (same ? KIND_REWORDED : KIND_STRENGTHENED))
            fail_msg("'%s' and '%s'", strong.data, weak.data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_snapshot_equals_itself_after_saving),
                                       cmocka_unit_test(a_weakening_reversed_is_never_a_weakening)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
