/* One line of /sys/devices/system/cpu/vulnerabilities, taken apart into what it means. */
#pragma once

#include "base/text.h"

typedef enum Verdict {
    VERDICT_NOT_AFFECTED,
    VERDICT_MITIGATED,
    VERDICT_PARTIAL,
    VERDICT_VULNERABLE,
    VERDICT_UNKNOWN,
    VERDICT_COUNT,
} Verdict;

extern const char *const verdict_names[VERDICT_COUNT];

/* From LEVEL_OFF upwards, more is safer. The first two do not rank. */
typedef enum Level {
    LEVEL_HIDDEN, /* the line cannot tell just now */
    LEVEL_UNAFFECTED,
    LEVEL_OFF,
    LEVEL_ATTEMPTED, /* runs, but is known not to be enough */
    LEVEL_NARROW,    /* on request, or at one boundary */
    LEVEL_FULL,
} Level;

typedef enum Trait {
    TRAIT_GAP = 1 << 0,    /* the line names this as open */
    TRAIT_MINOR = 1 << 1,  /* kernels add and drop it as a matter of method */
    TRAIT_CREDIT = 1 << 2, /* credits a technique that runs anyway */
    TRAIT_KVM = 1 << 3,    /* shows only while KVM is in use */
    TRAIT_HAZARD = 1 << 4, /* its absence is the safe state */
    TRAIT_NO_MICROCODE = 1 << 5,
    TRAIT_CLOSES_SMT = 1 << 6, /* leaves a sibling thread nothing to see */
    TRAIT_PARTIAL = 1 << 7,    /* partial, however the line begins */
    TRAIT_FIXED = 1 << 8,      /* survives mitigations=off */
    TRAIT_UNNAMED = 1 << 9,    /* some technique runs, but the line does not say which */
    TRAIT_FOREIGN = 1 << 10,   /* not in the phrase table */
} Trait;

#define PART_MAIN "main"

typedef struct Part {
    char name[40];
    char technique[120];
    Level level;
    unsigned traits;
} Part;

typedef struct Status {
    Verdict verdict;
    bool understood; /* false if the line does not even begin as status lines do */
    bool no_microcode;
    bool hides_parts;
    size_t part_count;
    Part parts[24]; /* the first is PART_MAIN */
} Status;

/* A line of NULL is one that could not be read. */
void status_parse(const char *flaw, const char *line, Status *ret);

const Part *status_part(const Status *status, const char *name);

/* Takes one part's gap as accounted for, or with PART_MAIN all of them, and derives the verdict anew. */
void status_close_gaps(Status *status, const char *part);

/* Whether a line that claims protection says nothing of this part, as those of older kernels do not. */
bool status_omits(const Status *status, const char *part);

/* Whether the line says less than it would with KVM in use. */
bool status_lacks_kvm_parts(const Status *status, const Status *earlier);

/* Fills in those parts from an earlier line. */
void status_inherit(Status *status, const Status *earlier);
