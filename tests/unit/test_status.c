/* Verdicts and kinds of change, above all for lines that no kernel has printed yet. */
#include "unit/fixtures.h"

#define V2 "spectre_v2"
#define EIBRS "Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; PBRSB-eIBRS: SW sequence"
#define RETPOLINES "Mitigation: Retpolines; IBPB: conditional"

static void verdicts(void **state) {
    static const struct {
        const char *flaw;
        const char *line;
        Verdict verdict;
    } cases[] = {
        {"new", "Not affected", VERDICT_NOT_AFFECTED},
        {"new", "Mitigation: Quantum fence", VERDICT_MITIGATED},
        {"new", "Mitigation: Quantum fence; SMT vulnerable", VERDICT_PARTIAL},
        {"new", "Mitigation: Quantum fence; Guests: Vulnerable", VERDICT_PARTIAL},
        {"new", "Mitigation: Quantum fence, guests vulnerable", VERDICT_PARTIAL},
        {"new", "Mitigation: Quantum fence, guests not vulnerable", VERDICT_MITIGATED},
        {"new", "KVM: Mitigation: Quantum fence", VERDICT_MITIGATED},
        {"new", "Vulnerable: Quantum fence; Guests: Not affected", VERDICT_VULNERABLE},
        {"new", "Unknown: ask the host", VERDICT_UNKNOWN},
        {"new", "All is well", VERDICT_UNKNOWN},
        {"new", NULL, VERDICT_UNKNOWN},
        {"meltdown", "Mitigation: PTI, second edition", VERDICT_MITIGATED},
        {V2, "Mitigation: None", VERDICT_VULNERABLE},
        {V2, RETPOLINES "; STIBP: disabled", VERDICT_MITIGATED},
        {V2, EIBRS "; BHI: Vulnerable, KVM: SW loop", VERDICT_PARTIAL},
        {V2, RETPOLINES " - vulnerable module loaded", VERDICT_PARTIAL},
        {V2, "Mitigation: CSV2, but not BHB", VERDICT_PARTIAL},
        {"spec_rstack_overflow", "Vulnerable: Safe RET, no microcode", VERDICT_PARTIAL},
        {"gather_data_sampling", "Mitigation: AVX disabled, no microcode", VERDICT_MITIGATED},
        {"indirect_target_selection", "Mitigation: Vulnerable, KVM: Not affected", VERDICT_VULNERABLE},
    };

    (void)state;
    FOREACH_ROW (row, cases) {
        AUTO_STATUS Status status = parse_line(row->flaw, row->line);
        if (status.verdict != row->verdict)
            fail_msg("'%s' is %s", row->line, verdict_names[status.verdict]);
    }
}

static Kind kind_between(const char *flaw, const char *before, const char *after,
                         Circumstances circumstances) {
    AUTO_STATUS Status old = parse_line(flaw, before), new = parse_line(flaw, after);

    return transition_kind(before ? &old : NULL, after ? &new : NULL, &circumstances, NULL);
}

static void kinds_in_both_directions(void **state) {
    static const struct {
        const char *flaw;
        const char *before;
        const char *after;
        Kind forth;
        Kind back;
    } cases[] = {
        {"new", NULL, "Not affected", KIND_REWORDED, KIND_REWORDED},
        {"new", NULL, "Mitigation: Fence", KIND_STRENGTHENED, KIND_WEAKENED},
        {"new", NULL, "Vulnerable", KIND_EXPOSED, KIND_WEAKENED},
        {"new", "Not affected", "Vulnerable", KIND_EXPOSED, KIND_STRENGTHENED},
        {"new", "Mitigation: Fence", "Mitigation: FENCE.", KIND_REWORDED, KIND_REWORDED},
        {"new", "Mitigation: Fence", "Mitigation: Moat", KIND_METHOD, KIND_METHOD},
        {"new", "Mitigation: Fence", "Vulnerable", KIND_WEAKENED, KIND_STRENGTHENED},
        {"new", "Mitigation: Fence", "Vulnerable: Fence", KIND_EXPOSED, KIND_REWORDED},
        {"new", "Mitigation: Fence", "Vulnerable: Fence, no microcode", KIND_WEAKENED, KIND_STRENGTHENED},
        {"new", "Mitigation: Fence", "Unknown: ask the host", KIND_WEAKENED, KIND_STRENGTHENED},
        {"meltdown", "Mitigation: PTI", "Vulnerable: PTI disabled", KIND_WEAKENED, KIND_STRENGTHENED},
        {"meltdown", "Mitigation: PTI", "Not affected", KIND_METHOD, KIND_STRENGTHENED},
        {V2, EIBRS "; BHI: SW loop", EIBRS "; BHI: Not affected", KIND_METHOD, KIND_STRENGTHENED},
        {V2, "Mitigation: Retpolines, IBPB", RETPOLINES, KIND_REWORDED, KIND_REWORDED},
        {"spectre_v1", "Mitigation: __user pointer sanitization",
         "Mitigation: __user pointer sanitization (complete, automated)", KIND_REWORDED, KIND_REWORDED},
        {"meltdown", "Mitigation: PTI", "Mitigation: PTI (guests vulnerable)", KIND_EXPOSED, KIND_REWORDED},
        {"new", "Mitigation: Barrier (eieio)", "Mitigation: Barrier (hwsync)", KIND_METHOD, KIND_METHOD},
        {V2, EIBRS, EIBRS "; XYZ: Not affected", KIND_REWORDED, KIND_REWORDED},
        {V2, EIBRS, EIBRS "; XYZ: Vulnerable", KIND_EXPOSED, KIND_REWORDED},
        {V2, EIBRS, EIBRS "; XYZ: SW fence", KIND_STRENGTHENED, KIND_WEAKENED},
        {V2, EIBRS "; XYZ: SW fence", EIBRS "; XYZ: Vulnerable", KIND_WEAKENED, KIND_STRENGTHENED},
        {V2, EIBRS "; BHI: BHI_DIS_S", EIBRS "; BHI: HW fence", KIND_METHOD, KIND_METHOD},
        {V2, "Mitigation: Retpolines; IBPB: always-on", RETPOLINES, KIND_WEAKENED, KIND_STRENGTHENED},
        {V2, RETPOLINES, RETPOLINES "; RSB filling", KIND_METHOD, KIND_METHOD},
        {V2, RETPOLINES, RETPOLINES " - vulnerable module loaded", KIND_WEAKENED, KIND_STRENGTHENED},
        {V2, RETPOLINES "; STIBP: conditional", "Mitigation: Enhanced IBRS; IBPB: conditional", KIND_METHOD,
         KIND_METHOD},
        {V2, EIBRS, "Vulnerable; IBPB: disabled; STIBP: disabled; PBRSB-eIBRS: Vulnerable", KIND_WEAKENED,
         KIND_STRENGTHENED},
        {"mds", "Vulnerable: Clear CPU buffers attempted, no microcode; SMT disabled",
         "Vulnerable; SMT disabled", KIND_WEAKENED, KIND_STRENGTHENED},
        {"l1tf", "Mitigation: PTE Inversion; VMX: vulnerable, SMT disabled",
         "Mitigation: PTE Inversion; VMX: vulnerable", KIND_WEAKENED, KIND_STRENGTHENED},
        {"spec_rstack_overflow", "Mitigation: safe RET, no microcode", "Vulnerable: Safe RET, no microcode",
         KIND_REWORDED, KIND_REWORDED},
    };
    const Circumstances steady = {false, TRISTATE_YES, TRISTATE_YES};

    (void)state;
    FOREACH_ROW (row, cases) {
        const Kind forth = kind_between(row->flaw, row->before, row->after, steady),
                   back = kind_between(row->flaw, row->after, row->before, steady);
        if (forth != row->forth || back != row->back)
            fail_msg("'%s' to '%s' is %s, and back %s", row->before, row->after, kind_names[forth],
                     kind_names[back]);
    }
}

static void stibp_is_judged_beside_smt(void **state) {
    const char *with = RETPOLINES "; STIBP: conditional", *disabled = RETPOLINES "; STIBP: disabled";

    (void)state;
    assert_int_equal(kind_between(V2, with, disabled, (Circumstances){false, TRISTATE_YES, TRISTATE_YES}),
                     KIND_WEAKENED);
    assert_int_equal(kind_between(V2, with, disabled, (Circumstances){false, TRISTATE_YES, TRISTATE_NO}),
                     KIND_STRENGTHENED);
    assert_int_equal(kind_between(V2, with, RETPOLINES, (Circumstances){false, TRISTATE_YES, TRISTATE_NO}),
                     KIND_STRENGTHENED);
    assert_int_equal(kind_between(V2, RETPOLINES, disabled, (Circumstances){false, TRISTATE_NO, TRISTATE_NO}),
                     KIND_REWORDED);
}

static void ebpf_is_a_loss_unless_first_reported(void **state) {
    const char *old = "Mitigation: Enhanced IBRS, IBPB: conditional",
               *open = "Vulnerable: eIBRS with unprivileged eBPF";

    (void)state;
    assert_int_equal(kind_between(V2, old, open, (Circumstances){.kernel_changed = false}), KIND_WEAKENED);
    assert_int_equal(kind_between(V2, old, open, (Circumstances){.kernel_changed = true}), KIND_EXPOSED);
    assert_int_equal(kind_between(V2, EIBRS, open, (Circumstances){.kernel_changed = true}), KIND_WEAKENED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(verdicts),
        cmocka_unit_test(kinds_in_both_directions),
        cmocka_unit_test(stibp_is_judged_beside_smt),
        cmocka_unit_test(ebpf_is_a_loss_unless_first_reported),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
