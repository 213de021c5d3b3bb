/* What it means when one status line turns into another. */
#pragma once

#include "status/status.h"

/* In rising precedence: of several, a file is given the highest. */
typedef enum Kind {
    KIND_REWORDED,
    KIND_METHOD,
    KIND_STRENGTHENED,
    KIND_EXPOSED,
    KIND_WEAKENED,
    KIND_COUNT,
} Kind;

typedef enum Severity {
    SEVERITY_NONE,
    SEVERITY_NOTICE,
    SEVERITY_WARNING,
    SEVERITY_CRITICAL,
    SEVERITY_COUNT,
} Severity;

extern const char *const kind_names[KIND_COUNT];
extern const char *const severity_names[SEVERITY_COUNT];

Severity kind_severity(Kind kind);

/* What the rest of the two snapshots says. */
typedef struct Circumstances {
    bool kernel_changed;
    Tristate smt_before;
    Tristate smt_after;
    bool cpu_changed;
} Circumstances;

/* A status of NULL is a file that does not exist. If `parts` is given, it receives the names of the parts
 * that decided. */
Kind transition_kind(const Status *before, const Status *after, const Circumstances *circumstances,
                     Strings *parts);
