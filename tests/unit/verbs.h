/* Runs mitaudit's verbs inside the test's own process, on a machine in a scratch folder. */
#pragma once

#include "unit/fixtures.h"
#include "unit/scratch.h"

/* Lines of a Kaby Lake desktop that is up to date. */
#define SWAPGS_ON "spectre_v1=Mitigation: usercopy/swapgs barriers and __user pointer sanitization\n"
#define KABY_LAKE                                                                                            \
    "gather_data_sampling=Mitigation: Microcode\nl1tf=Mitigation: PTE Inversion\nmeltdown=Mitigation: PTI\n" \
    "mds=Mitigation: Clear CPU buffers; SMT vulnerable\nretbleed=Mitigation: IBRS\n"                         \
    "mmio_stale_data=Mitigation: Clear CPU buffers; SMT vulnerable\nsrbds=Mitigation: Microcode\n"           \
    "spec_store_bypass=Mitigation: Speculative Store Bypass disabled via prctl\n" SWAPGS_ON                  \
    "spectre_v2=Mitigation: IBRS; IBPB: conditional; STIBP: conditional; RSB filling; "                      \
    "PBRSB-eIBRS: Not affected; BHI: Not affected\nvmscape=Mitigation: IBPB before exit to userspace\n"

/* What is left out is that of a Kaby Lake desktop under Linux 6.12. */
typedef struct Machine {
    const char *lines; /* "FILE=TEXT\n". A later line replaces an earlier one, and an empty one removes it. */
    const char *cmdline;
    const char *kernel;
    const char *cpu; /* "VENDOR FAMILY/MODEL/STEPPING", where the vendor of an Arm CPU is a number */
    const char *microcode;
    const char *flags;
    const char *bugs;
    const char *name;
} Machine;

/* Writes it to root/ in the folder, with a new boot id. */
void boot_machine(const char *folder, const Machine *machine);
#define BOOT(folder, ...) boot_machine((folder), &(Machine){__VA_ARGS__})

/* Runs "mitaudit WORDS" with the folder's root/, state/ and etc/mitaudit.conf, and gives the exit status. */
PRINTF_LIKE(2) int verb(const char *folder, const char *words, ...);

/* What the last verb printed, on standard output and then on standard error. */
const char *printed(void);
/* A value of its JSON as text, by a path such as "findings.0.name". NULL if it is null or missing. */
const char *printed_at(const char *path);
/* The same within the finding of that name. */
const char *printed_finding(const char *name, const char *key);

#define assert_text(actual, expected) assert_string_equal(or_else((actual), "(nothing)"), (expected))
#define assert_lacks(text, part)                                        \
    do {                                                                \
        if (strstr(or_empty(text), (part)))                             \
            fail_msg("\"%s\" contains \"%s\"", or_empty(text), (part)); \
    } while (0)
