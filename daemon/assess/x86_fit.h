/* Works out what the x86 rules need to know of a machine from its running boot. cpuinfo gives a first guess.
 * Captures and saved statuses often lack its flags, and it never has the bits of the CPU's registers, so
 * the guess is then corrected until the rules give the status lines that the kernel really shows. */
#pragma once

#include "assess/x86_lines.h"
#include "machine/cpu.h"

/* What the running boot shows. */
typedef struct X86Evidence {
    const Cpu *cpu;
    const Status *statuses[SUBJECT_COUNT]; /* of each subject's flaw; NULL if it has no file */
} X86Evidence;

typedef struct X86Fit {
    X86Machine machine;
    X86Decisions decisions;
    uint64_t contradicted; /* the subjects whose lines the rules do not reproduce */
    uint64_t foreign;      /* of these, the ones whose lines say what the rules have no mode for */
    uint64_t omitted;      /* those whose fields this kernel does not print, or not just now */
} X86Fit;

/* If the build is not known, it is inferred too, where nothing about the CPU explains a line. */
X86Fit x86_fit(const X86Evidence *evidence, const X86Requests *requests, int version, uint64_t build,
               bool infer_build);
