/* What is known about each flaw, apart from what the kernel says. */
#pragma once

#include "audit/cpu.h"
#include "base/json.h"

typedef struct Flaw {
    const char *name; /* the kernel's file */
    const char *title;
    const char *aliases; /* in lower case, without punctuation */
    const char *cves;
    const char *effect; /* what it lets someone do */
    const char *fix;
    bool has_no_file;
    /* CPUs, in hexadecimal: "i:5e" is Intel family 6 model 0x5e, "i:9e+d" that model from stepping 0xd
     * on, and "a:17" AMD's or Hygon's family 0x17. */
    const char *affected;  /* only where the model alone decides */
    const char *unfixable; /* no microcode for it was released */
} Flaw;

extern const Flaw known_flaws[];
extern const size_t flaw_count;

const Flaw *flaw_by_name(const char *name);

/* Takes a file name, a common name or a CVE, however it is capitalised or hyphenated. */
const Flaw *flaw_find(const char *query);

/* Some names and CVEs mean one part of a file's line, which older kernels do not print. NULL otherwise. */
const char *flaw_part(const char *query);

/* The flaw may be NULL, which has none. */
void flaw_cves_to_json(const Flaw *flaw, Json *array);

bool flaw_likely_affects(const Flaw *flaw, const Cpu *cpu);
bool flaw_has_no_microcode(const Flaw *flaw, const Cpu *cpu);
