/* What booting an entry would change on this CPU. Only what follows from the rules is predicted: a new
 * kernel may know new flaws, and that cannot be foreseen. */
#pragma once

#include "audit/policy.h"
#include "boot/entry.h"

/* The name of the change that a return to an older kernel makes. */
#define CHANGE_KERNEL "kernel"

/* For a Kconfig name without "CONFIG_". */
bool build_option_matters(const char *name);

typedef struct NextBoot {
    const BootEntry *entry;
    Parameters parameters; /* the entry's, with the effects that they will have */
    Diff diff;
} NextBoot;

void next_boot_clear(NextBoot *next);
void next_boot_predict(const Snapshot *now, const BootEntry *entry, const Policy *policy, NextBoot *ret);
bool next_boot_is_weaker(const NextBoot *next);
void next_boot_to_json(const NextBoot *next, Json *object);
