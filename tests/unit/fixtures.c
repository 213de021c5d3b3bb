#include "unit/fixtures.h"

#include <stdio.h>

const Knowledge *shipped_knowledge(void) {
    static Knowledge *knowledge;
    AUTO_STRINGS Strings problems = {0};

    if (!knowledge)
        knowledge = knowledge_load(SOURCE_DIR "/conf/flaws", NULL, NULL, &rule_names, &problems);
    if (problems.count > 0) {
        fprintf(stderr, "%s\n", problems.items[0]);
        abort();
    }
    return knowledge;
}

Snapshot make_snapshot(const char *kernel, const char *cmdline, const char *lines) {
    Snapshot snapshot = {
        .time_s = START_S,
        .cpu =
            {{VENDOR_INTEL, 6, 94, 3}, ARCHITECTURE_X86, "Intel(R) Core(TM) i7-6700 CPU", 0xf0, TRISTATE_YES},
    };
    AUTO_FREE char *copy = string_copy(lines);
    Error error;

    STRING_SET(snapshot.host.kernel, kernel);
    FOREACH_WORD (line, copy, "\n") {
        Vulnerability *vulnerability = LIST_ADD(&snapshot.vulnerabilities);
        vulnerability->raw = string_copy_clean(strchr(line, '=') + 1);
        line[strcspn(line, "=")] = '\0';
        STRING_SET(vulnerability->name, line);
    }
    cmdline_parse(shipped_knowledge(), cmdline, &snapshot.parameters, &error);
    return snapshot;
}

Assessment make_assessment(const char *kernel, const char *cmdline, const char *lines) {
    Snapshot snapshot = make_snapshot(kernel, cmdline, lines);

    return assess(shipped_knowledge(), &snapshot, NULL);
}

Status parse_line(const char *flaw, const char *line) {
    return status_parse(shipped_knowledge(), knowledge_flaw(shipped_knowledge(), flaw), line);
}

Round make_round(const Assessment *assessment, double syscall_cycles) {
    Round round = {assessment->snapshot.time_s,        setup_of(assessment), {"seccomp off"}, 200, 1,
                   {{"uniform", 4, 4, timings_none()}}};
    Timings *timings = &round.cores[0].timings;

    timings->cycle_ns = 0.25;
    timings->cycles[PROBE_COMPUTE] = 400;
    timings->cycles[PROBE_SYSCALL] = syscall_cycles;
    timings->cycles[PROBE_SWITCH] = 4 * syscall_cycles + 5000;
    return round;
}

Baselines load_shipped_baselines(void) {
    AUTO_STRINGS Strings problems = {0};
    Baselines baselines = {0};

    baselines_load(&baselines, NULL, NULL, &problems);
    if (problems.count > 0)
        abort();
    return baselines;
}

uint64_t next_random(uint64_t *seed) {
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    *seed ^= *seed << 17;
    return *seed;
}
