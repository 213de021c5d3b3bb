/* A machine with its baselines, rounds and estimate, for the tests of the cost. */
#pragma once

#include <math.h>

#include "unit/fixtures.h"
#include "unit/scratch.h"

#define SKYLAKE_CPU \
    ((Cpu){{VENDOR_INTEL, 6, 94, 3}, ARCHITECTURE_X86, "Intel Core i7-6700", 0xf0, TRISTATE_YES})
#define INTEL_CPU(model) ((Cpu){{VENDOR_INTEL, 6, (model), 1}, ARCHITECTURE_X86, "Intel", 1, TRISTATE_YES})
#define AMD_CPU(family, model) \
    ((Cpu){{VENDOR_AMD, (family), (model), 0}, ARCHITECTURE_X86, "AMD", 1, TRISTATE_YES})
#define ZEN_2_CPU AMD_CPU(0x17, 0x71)
#define ZEN_3_CPU AMD_CPU(0x19, 0x21)
#define ALDER_LAKE_CPU \
    ((Cpu){{VENDOR_INTEL, 6, 0x97, 2}, ARCHITECTURE_X86, "Intel", 1, TRISTATE_YES, .hybrid = true})

#define RETPOLINES "spectre_v2=Mitigation: Retpolines; IBPB: conditional; STIBP: always-on; RSB filling\n"
#define SAFE_RET "spec_rstack_overflow=Mitigation: Safe RET\n"
#define RETURN_THUNK "retbleed=Mitigation: untrained return thunk; SMT enabled with STIBP protection\n"
#define PTI_AND_VERW "meltdown=Mitigation: PTI\nmds=Mitigation: Clear CPU buffers; SMT vulnerable\n"
#define EIBRS "spectre_v2=Mitigation: Enhanced / Automatic IBRS; IBPB: conditional; BHI: BHI_DIS_S\n"

#define assert_near(value, expected, tolerance)                      \
    do {                                                             \
        const double value_ = (value), expected_ = (expected);       \
        if (!(fabs(value_ - expected_) <= (tolerance)))              \
            fail_msg("%s is %g, not %g", #value, value_, expected_); \
    } while (0)

typedef struct Case {
    Assessment *machine; /* the estimate points to it, wherever the case is copied to */
    Baselines baselines;
    Rounds rounds;
    Estimate estimate;
} Case;

static inline void case_clear(Case *c) {
    estimate_clear(&c->estimate);
    rounds_clear(&c->rounds);
    baselines_clear(&c->baselines);
    assessment_clear(c->machine);
    free(c->machine);
}
#define AUTO_CASE CLEANUP(case_clear)

static inline void case_estimate(Case *c) {
    estimate_clear(&c->estimate);
    estimate_make(c->machine, &c->baselines, &c->rounds, &c->estimate);
}

static inline Case make_case(Cpu cpu, const char *kernel, const char *cmdline, const char *lines) {
    Snapshot snapshot = make_snapshot(kernel, cmdline, lines);

    snapshot.cpu = cpu;
    Case c = {malloc(sizeof(Assessment)), load_shipped_baselines()};
    assert_non_null(c.machine);
    *c.machine = assess(shipped_knowledge(), &snapshot, NULL);
    case_estimate(&c);
    return c;
}

/* In place of any earlier one. */
static inline void case_take_round(Case *c, const Round *round) {
    rounds_clear(&c->rounds);
    rounds_add(&c->rounds, round);
    case_estimate(c);
}

static inline void case_add_site(Case *c, const char *path, const char *text) {
    AUTO_FREE char *copy = string_copy(text);
    AUTO_STRINGS Strings problems = {0};

    baselines_add_text(&c->baselines, path, copy, SCOPE_SITE, &problems);
    assert_string_equal(problems.count > 0 ? problems.items[0] : "", "");
    case_estimate(c);
}

static inline Range desktop_of(const Case *c) {
    return c->estimate.workloads[WORKLOAD_DESKTOP].slowdown;
}

static inline double slowdown_of(Cpu cpu, const char *cmdline, const char *lines, Workload workload) {
    AUTO_CASE Case c = make_case(cpu, "6.12", cmdline, lines);

    return c.estimate.workloads[workload].slowdown.mid;
}
