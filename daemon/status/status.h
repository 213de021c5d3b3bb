/* What one line of /sys/devices/system/cpu/vulnerabilities means. */
#pragma once

#include "knowledge/knowledge.h"

/* The parts that C names. */
#define PART_SMT "SMT"
#define PART_STIBP "STIBP"
#define PART_IBPB "IBPB"
#define PART_BHI "BHI"
#define PART_PBRSB "PBRSB-eIBRS"
#define PART_EBPF "eBPF"
#define PART_VMX "VMX"
#define PART_MODULE "module"
#define PART_SECCOMP "seccomp"

#define TECHNIQUE_NO_TSX "no TSX"

#define PART_LIMIT 24

typedef struct Part {
    char name[40];
    char technique[120];
    Level level;
    unsigned traits;
    MechanismSet mechanisms; /* that run if its level is above LEVEL_OFF */
} Part;

typedef struct Status {
    Verdict verdict;
    bool understood; /* false if the line does not even begin as status lines do */
    bool no_microcode;
    bool hides_parts;
    LIST(Part) parts; /* never empty: the first is PART_MAIN */
} Status;

static inline void status_clear(Status *status) {
    LIST_CLEAR(&status->parts);
}
#define AUTO_STATUS CLEANUP(status_clear)

Status status_copy(const Status *status);

static inline Part *status_main(const Status *status) {
    return status->parts.items;
}

static inline bool part_is_gap(const Part *part) {
    return part->traits & TRAIT_GAP;
}

Part *status_part(const Status *status, const char *name);
/* Replaces the part of that name, or adds it. NULL if the line has no room for it. */
Part *status_set_part(Status *status, const Part *part);
/* Whether the CPU is affected and the kernel can tell what it does about that. */
bool status_has_parts(const Status *status);
/* Derives the verdict from the parts. */
void status_rejudge(Status *status);
/* Takes one part's gap as accounted for, or with PART_MAIN all of them. */
void status_close_gaps(Status *status, const char *part);

/* The flaw is NULL if it has no flaw file. A line of NULL is one that could not be read. */
Status status_parse(const Knowledge *knowledge, const Flaw *flaw, const char *line);

/* Whether parsing the line takes this very phrase. */
bool line_uses_phrase(const Knowledge *knowledge, const Flaw *flaw, const char *line, const Phrase *phrase);

/* The part that a phrase stands for in this flaw's line. */
Part part_of_phrase(const Knowledge *knowledge, const Flaw *flaw, const Phrase *phrase);
